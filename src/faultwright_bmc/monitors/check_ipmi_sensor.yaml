# The gate's anchors: check_ipmi_sensor must pass the healthy server, and name its fan once that has stopped.
substrate: ipmi
fault: {trip: Fan 1}
