"""Persistent state of a scan's directory: the scan cache, the review database and models."""
