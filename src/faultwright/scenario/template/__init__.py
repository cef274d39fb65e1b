"""Turns a scenario file, with its includes, variables and matrix, into one document for each run."""
