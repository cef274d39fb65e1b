"""The database's tables and queries."""
