#!/bin/sh
# Stands in for the Temporal server in a test that lacks the marker needs_server. See servers.py.
: >>"$REFUSED_SERVERS_LOG"
echo 'A test that starts Temporal needs the marker needs_server' >&2
exit 1
