"""The sets of servers and workers that `run`, `up`, `serve` and `worker` start."""
