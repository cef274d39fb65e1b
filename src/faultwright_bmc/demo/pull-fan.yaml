format: faultwright/1
name: A fan is pulled
substrate: testbed
rig: demo-sled
referee: bmc-sensor-audit
mode: coverage
config: board.json

phases:
  - note: The healthy sled passes the audit
    expect:
      referee: {exit: 0}

  - note: The relay cuts the fan, and the audit names it and no other
    action: {inject: pull-fan}
    expect:
      referee:
        exit: 1
        findings: {names: [FAN0], not_names: [INLET_TEMP, P12V]}
      substrate: {FAN0: absent}

  - note: The fan is back, and the audit is clean again
    action: {undo: last}
    expect:
      referee: {exit: 0}
      substrate: {FAN0: reading}
