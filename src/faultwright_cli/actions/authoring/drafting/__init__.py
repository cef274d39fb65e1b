"""Turns flags into the keys of a scenario. Each error names the flag."""
