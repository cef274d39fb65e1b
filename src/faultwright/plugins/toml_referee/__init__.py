"""Referees that a TOML file describes."""
