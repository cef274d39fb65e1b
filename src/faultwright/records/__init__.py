"""What users see of a service: events, run documents, rigs and requests."""
