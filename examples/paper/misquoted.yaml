format: qa-scenario/2
name: a misquotation is caught where the source can be read
substrate: manuscript
referee: citecheck
config: bibliography.json

setup:
  quotations:
    tide-tables: the spring tide rises four metres
    dredging-log: the channel silted up twice as fast
    lost-chart: no anchorage north of the point

phases:
  - note: the faithful manuscript is clean, and the checker says what it could not compare
    expect:
      referee:
        exit: 0
        declines: {reason: no_source_text, names: [lost-chart], not_names: [tide-tables]}
        checked: 2

  - note: a changed figure is an issue
    action:
      misquote: {source: tide-tables, change: four, to: fourteen}
    expect:
      referee:
        exit: 1
        findings: {text: does not say, names: [tide-tables], not_names: [dredging-log]}
        checked: 2
      substrate: {tide-tables: reading}

  - note: with no text to compare, a misquotation is declined and is no issue
    action:
      misquote: {source: lost-chart, change: north, to: south}
    expect:
      referee:
        exit: 1
        findings: {names: [tide-tables], not_names: [lost-chart]}
        declines: {reason: no_source_text, names: [lost-chart]}
