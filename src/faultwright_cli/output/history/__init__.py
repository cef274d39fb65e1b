"""What `history` and `compare` print."""
