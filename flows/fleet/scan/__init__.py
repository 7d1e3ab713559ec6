"""The scan: from logs to the lists of crashes, near-crashes and sensor faults."""
