"""The rows of lab hosts and their rigs."""
