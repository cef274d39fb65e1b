"""The queries for what an operator manages: tokens, webhook subscriptions, schedules and retention."""
