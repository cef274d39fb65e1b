#!/bin/sh
# Creates the namespace unless it exists, and waits until it can be used. Compose runs this at every `up`.
set -eu

ask() {
    temporal "$@" --address "$TEMPORAL_ADDRESS" --namespace "$TEMPORAL_NAMESPACE" --command-timeout 10s
}

ready() {
    ask operator namespace describe >/dev/null 2>&1 || ask operator namespace create --retention 24h || return
    # The server refuses other requests in a new namespace until it has refreshed its cache.
    ask workflow count >/dev/null
}

# The server opens its port before it can answer, so the first tries may fail.
for _ in $(seq 120); do
    if ready; then
        echo "The namespace $TEMPORAL_NAMESPACE is ready."
        exit 0
    fi
    sleep 1
done
echo "The namespace $TEMPORAL_NAMESPACE is not ready after 120 tries. See: docker compose logs temporal" >&2
exit 1
