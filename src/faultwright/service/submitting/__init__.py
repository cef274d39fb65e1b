"""Checks a submission, and turns it into the row of a new run."""
