# The mode detect needs: pip install "faultwright[bmc]"
format: qa-scenario/2
name: A sensor is stuck
substrate: mock
referee: bmc-sensor-audit
mode: detect
config: board.json

setup:
  entities:
    - {name: INLET_TEMP, reading: 24.0, upper_critical: 55}
    - {name: FAN0, reading: 6400, units: RPM, lower_critical: 1200}
    - {name: P12V, reading: 12.05, units: V, upper_critical: 13, lower_critical: 11}

phases:
  - note: Three captures are too few to judge movement, and the audit says so
    captures: 3
    action:
      drive:
        entities:
          FAN0: [6400, 6435, 6380]
          P12V: [12.05, 12.01, 12.08]
    expect:
      referee:
        exit: 0
        declines: {reason: insufficient_samples, names: [INLET_TEMP]}

  - note: By the tenth the inlet has never moved, while the fan and the rail have
    captures: 7
    action:
      drive:
        entities:
          FAN0: [6410, 6455, 6390, 6365, 6420, 6445, 6375]
          P12V: [12.03, 11.98, 12.06, 12.09, 12.02, 11.99, 12.07]
    expect:
      referee:
        exit: 1
        findings: {text: has not changed, names: [INLET_TEMP], not_names: [FAN0, P12V]}
        checked: {at_least: 3}
