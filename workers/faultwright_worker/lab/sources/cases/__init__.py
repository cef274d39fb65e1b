"""The cases of a sweep on a live substrate."""
