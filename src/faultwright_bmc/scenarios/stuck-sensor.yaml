# The mode detect needs: pip install "faultwright[bmc]"
format: faultwright/1
name: A sensor is stuck
substrate: mock
referee: bmc-sensor-audit
mode: detect
config: board.json
setup: {from_config: true, noise: true}

phases:
  - note: Every reading moves, and ten captures are enough for the audit to judge that
    captures: 10
    expect:
      referee: {exit: 0, checked: {at_least: 3}}

  - note: The inlet stops moving, while the fan and the rail go on
    action: {freeze: INLET_TEMP}
    captures: 14
    expect:
      referee:
        exit: 1
        findings: {text: has not changed, names: [INLET_TEMP], not_names: [FAN0, P12V]}
      substrate: {INLET_TEMP: reading}
