"""Runs other programs, and keeps secrets out of what they print."""
