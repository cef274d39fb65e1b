"""Private messages between the workflow, the control worker and the lab hosts."""
