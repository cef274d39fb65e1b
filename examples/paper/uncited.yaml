format: qa-scenario/2
name: a citation loses its quotation, and then goes altogether
substrate: manuscript
referee: citecheck
config: bibliography.json

setup:
  quotations:
    tide-tables: the spring tide rises four metres
    dredging-log: the channel silted up twice as fast
    lost-chart: no anchorage north of the point

phases:
  - note: the faithful manuscript is clean
    expect:
      referee: {exit: 0, checked: 2}

  - note: a citation with no quotation is declined
    action: {disable: dredging-log}
    expect:
      referee:
        exit: 0
        declines: {reason: no_quotation, names: [dredging-log]}
        checked: 1
      substrate: {dredging-log: disabled}

  - note: a source that nothing cites is an issue
    action: {remove: dredging-log}
    expect:
      referee:
        exit: 1
        findings: {text: never cited, names: [dredging-log], not_names: [tide-tables, lost-chart]}
        declines: {names: [lost-chart], not_names: [dredging-log]}
        checked: {at_least: 1}
      substrate: {dredging-log: absent, tide-tables: reading}
