"""HTTP with a real BMC: connections, TLS, deadlines, redirects and waits."""
