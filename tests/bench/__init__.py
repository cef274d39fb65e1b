"""`make bench`: every figure is a ratio of two things that were measured in the same run."""
