"""The tiers of the BMC vertical."""
