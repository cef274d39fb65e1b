"""The client's calls about the output of rigs' commands."""

from faultwright.client.http import Connection, path_to
from faultwright.errors import NotFound, Unavailable
from faultwright.protocol.output import OutputPage


class OutputCalls(Connection):
    def output(self, run: str, after: str = "") -> OutputPage:
        """A page of what the rig's commands have printed. `after` is the `next` of the page before."""
        try:
            reply = self._send_with_retries("GET", path_to("runs", run, "output"), params={"after": after})
        except NotFound as error:
            self._send_with_retries("GET", path_to("runs", run))
            # During an upgrade, the next replica may know the route.
            raise Unavailable(
                f"the service at {self._server} is too old to keep commands' output. Upgrade it"
            ) from error
        return OutputPage(**reply.json())
