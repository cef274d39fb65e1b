"""The plug-in API, the loading of plug-ins, and the ones that are built in."""
