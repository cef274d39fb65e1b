"""Runs an exporter, and turns its scrapes into a capture."""
