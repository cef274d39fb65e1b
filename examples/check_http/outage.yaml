# faultwright --plugin examples/check_http/check_http.toml run examples/check_http/outage.yaml
format: faultwright/1
name: check_http flags the page that fails, and no other
substrate: mock
referee: check_http
config: pages.txt
gate: true

setup:
  entities: [INLET_TEMP, FAN0]

phases:
  - note: Both pages answer
    expect:
      referee: {exit: 0, checked: 2}

  - note: A server error on the sensor list is critical
    action:
      fail: {region: /redfish/v1/Chassis/1/Sensors, status: 503}
    expect:
      referee:
        exit: 1
        findings: {kind: CRITICAL, text: "503", names: [/redfish/v1/Chassis/1/Sensors], only: true}

  - note: The alarm clears with the fault
    action: {undo: last}
    expect:
      referee: {exit: 0, checked: 2}

  - note: A missing chassis list is only a warning
    action:
      fail: {region: /redfish/v1/Chassis, status: 404}
    expect:
      referee:
        exit: 1
        findings:
          kind: WARNING
          names: [/redfish/v1/Chassis]
          not_names: [/redfish/v1/Chassis/1/Sensors]
          only: true

  - note: The warning clears too
    action: {undo: last}
    expect:
      referee: {exit: 0, checked: 2}
