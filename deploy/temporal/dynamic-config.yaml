# Temporal's dynamic configuration, which it reads every minute. Nothing is set here.
# The server does not start without this file, and its image has none.
