"""The profile of the referee `bmc-sensor-audit`."""
