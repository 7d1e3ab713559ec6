"""Log discovery: which files are logs, on disk or in object storage, and their versions."""
