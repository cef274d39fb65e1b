"""`hosts drain --wait`: follows a drained host until it is idle."""

from collections.abc import Callable

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.records.hosts import Host
from faultwright.records.wire import updated
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import Clock
from faultwright_cli.output.hosts import unfinished_work

_PAUSE = 1.0


def wait_until_idle(
    host: Host, list_hosts: Callable[[], list[Host]], seconds: float, clock: Clock, say: Callable[[str], None]
) -> Host:
    """Says each thing that it waits for once. The wait outlasts a restart of the service."""
    deadline, said, trouble = clock.monotonic() + seconds, set[str](), list[str]()
    while work := unfinished_work(host):
        for line in (*work, *trouble):
            if line not in said:
                say(line)
        said = {*work, *trouble}
        if clock.monotonic() >= deadline:
            raise FaultwrightError(
                f"host {host.name!r} is still not idle after {show_duration(seconds)}. It stays drained"
            )
        clock.sleep(_PAUSE)
        try:
            host, trouble = _current(host, list_hosts()), []
        except Unavailable as error:
            trouble = [f"Still waiting, though {error}"]
    return host


def _current(last: Host, listed: list[Host]) -> Host:
    host = next((each for each in listed if each.name == last.name), None)
    if host is None:  # It was removed, which needs it to be offline and to have no live run.
        return updated(last, online=False, runs=[], holds=[])
    if not host.lists_its_work:  # An earlier replica answered.
        return last
    if not host.drained:
        raise FaultwrightError(f"host {host.name!r} was undrained, and takes new runs again")
    return host
