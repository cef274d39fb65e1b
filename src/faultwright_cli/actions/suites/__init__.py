"""What the commands about a stored suite do."""
