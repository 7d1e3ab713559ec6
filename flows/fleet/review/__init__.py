"""Review: verdicts and claims on what a scan has listed."""
