format: qa-scenario/2
name: A sensor is removed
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
      substrate: {INLET_TEMP: reading, FAN0: reading, P12V: reading}

  - note: The fan vanishes, and the audit names it and no other
    action: {remove: FAN0}
    expect:
      referee:
        exit: 1
        findings: {text: not present, names: [FAN0], not_names: [INLET_TEMP, P12V]}
      substrate: {FAN0: absent}

  - note: The inlet sensor is switched off, which the audit tells apart from missing
    action: {disable: INLET_TEMP}
    expect:
      referee:
        exit: 1
        findings: {text: Disabled, names: [INLET_TEMP], not_names: [FAN0, P12V]}
      substrate: {INLET_TEMP: disabled, P12V: reading}
