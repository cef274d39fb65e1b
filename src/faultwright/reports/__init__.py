"""Renderings of a run document."""
