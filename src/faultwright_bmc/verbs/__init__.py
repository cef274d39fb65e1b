"""The verbs of the BMC vertical."""
