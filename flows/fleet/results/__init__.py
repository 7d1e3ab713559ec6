"""Results of a scan, made from the ledger alone: no model is loaded and no log is read."""
