"""What is asked of the operating system: synced files, locks and child processes."""
