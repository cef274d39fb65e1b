"""Getting let in by a real BMC, without locking the account or leaving a login open."""
