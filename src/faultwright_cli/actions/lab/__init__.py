"""What the commands about lab hosts and their rigs do."""
