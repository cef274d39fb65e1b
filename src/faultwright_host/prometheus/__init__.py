"""The `prometheus` referee: alert rules, fed by a real exporter and evaluated by promtool."""
