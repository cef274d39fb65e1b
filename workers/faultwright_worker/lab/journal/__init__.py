"""The write-ahead journal of a run, and the protocol that injects each fault at most once."""
