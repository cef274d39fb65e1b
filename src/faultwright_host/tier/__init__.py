"""The `host` tier: a made-up `/sys` and `/proc`, for the real node_exporter to read."""
