"""Decides where and when a run starts, when it is stopped, and when it is deleted."""
