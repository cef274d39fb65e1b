"""Fetches a run's image from the inventory's sources, verifies it, and keeps it for later runs."""

from faultwright_worker.lab.images.cache import ImageCache

__all__ = ["ImageCache"]
