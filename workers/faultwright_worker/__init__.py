"""The Temporal workers."""
