"""Finished results as HTML and PDF, from one description of the content."""
