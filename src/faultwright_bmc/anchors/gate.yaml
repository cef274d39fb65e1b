# The gate's default anchors: the referee must pass this board, and flag it once the fan is gone.
substrate: mock
config: board.json
setup: {from_config: true}
fault: {remove: GATE_ANCHOR_FAN}
