"""The commands and the embedded stack: the only place that wires the parts together."""
