"""Decides whether a referee was right. It is pure: no files, no processes and no clock."""
