# faultwright run examples/check_http/outage.yaml
format: faultwright/1
name: check_http flags its page while that fails
substrate: mock
referee:
  name: check_http
  options: {url: /redfish/v1/Chassis/1/Sensors}
gate: true

setup:
  entities: [INLET_TEMP, FAN0]

phases:
  - note: The page answers
    expect:
      referee: {exit: 0}

  - note: A server error is critical
    action:
      fail: {region: /redfish/v1/Chassis/1/Sensors, status: 503}
    expect:
      referee:
        exit: 1
        findings: {kind: CRITICAL, text: "503"}

  - note: The alarm clears with the fault
    action: {undo: last}
    expect:
      referee: {exit: 0}

  - note: A missing page is only a warning
    action:
      fail: {region: /redfish/v1/Chassis/1/Sensors, status: 404}
    expect:
      referee:
        exit: 1
        findings: {kind: WARNING, text: "404"}

  - note: The warning clears too
    action: {undo: last}
    expect:
      referee: {exit: 0}
