# The gate's anchors: check_redfish must pass the healthy server, and name its fan once that is Critical.
substrate: mock
setup: {server: true}
fault: {health: {entity: Fan 1, to: Critical}}
