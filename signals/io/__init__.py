"""File input and output that knows nothing of accelerometers."""
