"""Scenario files: reading, the model, and the plan that they compile to."""
