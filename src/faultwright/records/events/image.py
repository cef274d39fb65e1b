"""The image that a run's rig is to hold."""

from faultwright.records.wire import Wire


class RunImage(Wire):
    url: str
    sha256: str
    build: str | None = None
    installed: bool | None = None
    """Whether this run had to install it. None unless the rig is known to hold it."""
    version: str | None = None
    """The version that the rig reported once it was ready. None if its tier cannot tell."""

    @property
    def name(self) -> str:
        """The build's id, or else the start of the digest."""
        return self.build or self.sha256[:12]
