"""The queries behind `history` and `compare`."""
