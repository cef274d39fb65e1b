"""The BMC vertical."""
