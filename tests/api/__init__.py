"""A package, so that its `service` ends with its last test and does not idle through the rest."""
