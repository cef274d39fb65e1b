"""Faultwright's domain-free library. Plug-ins import `faultwright.vertical`."""

__all__ = ["__version__"]

__version__ = "0.1.0"
