"""The commands that write a scenario from flags, or read one without running it."""
