"""Commands about lab hosts and their rigs."""
