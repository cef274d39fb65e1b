"""Reads the text and YAML that users write, and keeps the position of every value."""
