"""Pure functions that follow a scenario across its runs, and compare two suites."""
