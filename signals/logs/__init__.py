"""Log reading: from files as loggers write them to clean 10 Hz trips.

`files.find_logs` lists the logs and `reading.read_log` reads one: `bundles` opens its tables,
`columns` says what their names could mean, `parse` chooses and loads the columns, and `clean`
makes trips of them.
"""
