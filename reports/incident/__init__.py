"""The incident report: one event on one or two pages, for an insurer."""
