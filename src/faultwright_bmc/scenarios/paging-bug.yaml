# This one exits 1, because the referee is wrong: bmc-sensor-audit 0.3.19 ignores
# Members@odata.nextLink, and calls every sensor beyond the first page absent.
format: faultwright/1
name: Paging hides no sensor
substrate: mock
referee: bmc-sensor-audit
mode: coverage
config: board.json
setup: {from_config: true}

phases:
  - note: The healthy board passes the audit
    expect:
      referee: {exit: 0}

  - note: The same sensors come in pages, as Redfish allows, so the audit should still pass
    action: {paginate: {size: 1}}
    expect:
      referee:
        exit: 0
        findings: {not_names: [INLET_TEMP, FAN0, P12V]}
      substrate: {INLET_TEMP: reading, FAN0: reading, P12V: reading}
