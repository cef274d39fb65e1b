format: qa-scenario/2
name: A partial walk is not a missing sensor
substrate: mock
referee: bmc-sensor-audit
mode: coverage
config: board.json

setup:
  entities:
    - {name: INLET_TEMP, reading: 24.0, upper_critical: 55}
    - {name: FAN0, reading: 6400, units: RPM, lower_critical: 1200}
    - {name: P12V, reading: 12.05, units: V, upper_critical: 13, lower_critical: 11}

phases:
  - note: The healthy board passes the audit
    expect:
      referee: {exit: 0}

  - note: The sensor list answers 503, so the audit gives up and blames no sensor
    action:
      fail: {region: /redfish/v1/Chassis/1/Sensors, status: 503}
    expect:
      referee:
        exit: 2
        findings: {names: ["(walk)"], not_names: [INLET_TEMP, FAN0, P12V]}
      substrate: {FAN0: reading}
