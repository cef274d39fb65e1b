"""The Redfish services that the mock makes up: a board of sensors, and a whole server."""
