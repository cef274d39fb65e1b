"""What every Redfish tier shares: a source of documents, its sensors, a fault overlay and a server."""
