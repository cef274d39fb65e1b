"""The steps of a plan. Each takes a context with what it needs, and says how the run goes on."""
