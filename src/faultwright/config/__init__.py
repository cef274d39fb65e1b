"""The settings, their keys, and the addresses that webhooks may go to."""
