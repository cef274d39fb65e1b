"""Finds, installs, starts and connects to the Temporal server."""
