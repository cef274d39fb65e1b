"""What a Linux kernel shows of one small server. Each module has a subsystem's parts, and its files."""
