"""Labelled data sets: events tables, the windows that they label, and the sample of normal ones."""
