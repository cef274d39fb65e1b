"""Serve Redfish replies over HTTP on loopback. Import it late: uvicorn is slow to load."""

from collections.abc import Callable

from faultwright_bmc.redfish.serving.listener import Listener
from faultwright_bmc.redfish.serving.messages import READ_ONLY
from faultwright_bmc.redfish.source import Reply


class Server(Listener):
    """Listens on a free port from construction until `close`. `answer` is called from many threads."""

    def __init__(self, answer: Callable[[str], Reply]) -> None:
        self.answer = answer
        super().__init__(lambda request: self.answer(request.link) if request.reads else READ_ONLY)
