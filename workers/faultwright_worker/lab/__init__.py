"""A lab host: injects, captures and judges. It has no database."""
