"""Answers `history` and `compare` from the database."""
