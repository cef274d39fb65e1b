"""What a referee talks to: HTTP and TLS, logins, and query parameters."""
