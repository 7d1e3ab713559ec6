"""The scan report and its tables."""
