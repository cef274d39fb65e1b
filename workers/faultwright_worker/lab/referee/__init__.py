"""Calls the referee."""
