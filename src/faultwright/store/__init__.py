"""The database: the record of every run."""
