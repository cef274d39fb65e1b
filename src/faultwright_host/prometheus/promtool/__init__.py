"""The two things that promtool is asked: whether rules load, and when they fire."""
