"""The evidence that a run leaves beside its captures and reports: what commands printed and collected."""
