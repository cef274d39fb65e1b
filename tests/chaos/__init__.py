"""Disturbs real runs, and checks the guarantee against the device's own log."""
