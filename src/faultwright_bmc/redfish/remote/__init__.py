"""Reads and resets a real Redfish service."""
