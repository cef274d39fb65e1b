"""Makes sure that a run's rig holds its image."""
