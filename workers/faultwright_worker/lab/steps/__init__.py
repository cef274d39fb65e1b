"""One module for each activity that a lab host runs."""
