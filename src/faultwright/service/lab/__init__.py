"""Lab hosts and their rigs."""
