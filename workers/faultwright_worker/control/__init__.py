"""The control worker: recording, placement, webhooks and reconciling. It has the database."""
