"""Redfish event logs: reading those of any service, and writing the mock's."""
