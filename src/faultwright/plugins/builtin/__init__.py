"""The tier, verbs and actions that every installation has."""
