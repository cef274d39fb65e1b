"""What the API and the control worker do, with one class for each resource.

Nothing here talks to Temporal. A request is stored in the database, and the reconciler acts on it later,
so a request that was answered is never lost, whatever is down at the time.
"""
