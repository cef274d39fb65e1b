"""Compiles a scenario into the plan that a lab host runs."""
