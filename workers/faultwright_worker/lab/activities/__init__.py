"""What Temporal calls on a lab host. Only these modules hold a `RunContext`."""
