"""Encoders: from a window, or a row of a table, to the input of the variational posterior."""
