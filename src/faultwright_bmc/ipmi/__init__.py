"""The `ipmi` tier: a made-up server behind OpenIPMI's simulator of a BMC."""
