"""Workflows: deterministic, short, and free of I/O."""
