# The gate's anchors: check_http must pass the page that it fetches by default, and flag it once it fails.
substrate: mock
setup: {entities: [FAN0]}
fault: {fail: {region: /redfish/v1/Chassis, status: 500}}
