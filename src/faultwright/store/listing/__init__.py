"""Filters and pages the stored runs and suites."""
