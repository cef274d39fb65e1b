"""Faultwright's domain-free library. Plug-ins import `faultwright.vertical`."""

__version__ = "0.1.0"
