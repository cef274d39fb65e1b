"""What a lab host does beside steps: it registers, reloads, checks idle rigs and sends output."""
