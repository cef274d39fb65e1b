"""The two sorts of exporter: one that the run starts, and one that is running already."""

import secrets
import signal
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from faultwright.vertical import (
    Daemon,
    Endpoint,
    Needs,
    Refusal,
    ScrapeRequest,
    ScrapeTarget,
    fill_placeholders,
    show_duration,
)
from faultwright_host.prometheus.scraping.description import Description, Launch

_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT)
_STARTS = 3


class Exporter(ABC):
    name: str
    job: str
    process: str | None = None

    @abstractmethod
    def url(self, request: ScrapeRequest) -> str | None:
        """What to scrape for this capture. None if a fault has taken the exporter down."""

    def was_ended(self) -> bool:
        """Asked after a scrape has failed: whether someone else has ended the exporter."""
        return False

    def last_words(self) -> str:
        """As the end of a message. Empty if it has printed nothing that is known here."""
        return ""

    def close(self) -> None:  # noqa: B027 (one that was running already is left alone)
        """It may be used again after this."""


class RunningExporter(Exporter):
    name, job = "the rig's exporter", "exporter"

    def __init__(self, url: str, target: ScrapeTarget) -> None:
        self._url = url
        self._is_aimed = any(f"{{{name}}}" in url for name in ("address", "host", "port"))
        try:
            parts = urlsplit(self._filled(Endpoint("http://host:1")))
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except (ValueError, Refusal) as error:
            raise Refusal(f"the rig's `exporter` is no usable URL: {error}") from None
        if not usable or "@" in parts.netloc:
            raise Refusal("the rig's `exporter` must be an http or https URL, with no user or password")
        if target.faults_in_process and not self._is_aimed:
            raise Refusal(
                f"the rig's exporter would never see a fault of the {target.tier} tier, which leaves the "
                "equipment as it is. Point it at the tier, as in ?target={host}:{port}, or use another tier"
            )

    def url(self, request: ScrapeRequest) -> str:
        return self._filled(request.endpoint(Needs()) if self._is_aimed else Endpoint(""))

    def _filled(self, endpoint: Endpoint) -> str:
        return fill_placeholders(self._url, endpoint, {})


class OwnExporter(Exporter):
    """It runs on from one capture to the next, as it would beside Prometheus, so it keeps what it caches."""

    def __init__(self, description: Description, folder: Path) -> None:
        description.programs()
        self.name, self.job = description.name, description.job
        self._description, self._folder = description, folder.absolute()
        self._daemon: Daemon | None = None
        self._launch: Launch | None = None
        self._port = 0

    def url(self, request: ScrapeRequest) -> str | None:
        endpoint = request.endpoint(self._description.needs)
        if endpoint.options.get("exporter") == "down":
            self.close()
            return None
        launch = self._description.launch(endpoint, self._port, self._folder)
        if not (self._daemon and self._daemon.status() is None and launch == self._launch):
            launch = self._start(endpoint, request.sleep)
        return f"http://127.0.0.1:{self._port}{launch.path}"

    def was_ended(self) -> bool:
        """One that takes SIGTERM well exits 0, and may take a moment over it."""
        deadline = time.monotonic() + 0.5
        while self._daemon and self._daemon.status() is None and time.monotonic() < deadline:
            time.sleep(0.02)
        return bool(self._daemon and self._daemon.status() in (0, *_FROM_OUTSIDE))

    def last_words(self) -> str:
        words = self._daemon and self._daemon.last_words()
        return f". It said: {words}" if words else ""

    def close(self) -> None:
        if daemon := self._daemon:
            self._daemon = None
            daemon.close()

    def _start(self, endpoint: Endpoint, sleep: Callable[[float], None]) -> Launch:
        """It is tried again if it ends at once, since another program may have taken its port."""
        for _ in range(_STARTS):
            self.close()
            self._port = _free_port()
            self._launch = launch = self._description.launch(endpoint, self._port, self._folder)
            self._folder.mkdir(parents=True, exist_ok=True)
            for name, text in launch.files.items():
                (self._folder / name).write_text(text, encoding="utf-8")
            self.process = None if self._description.stateless else secrets.token_hex(8)
            self._daemon = daemon = Daemon(launch.arguments, self._folder, launch.environment)
            try:
                if self._comes_up(daemon, sleep):
                    return launch
            except Refusal as refusal:
                self.close()
                raise Refusal(f"the exporter {self.name} was stopped, because {refusal}") from None
        said = self.last_words()
        raise Refusal(
            f"the exporter {self.name} ended with status {daemon.status()} before it listened{said}"
        )

    def _comes_up(self, daemon: Daemon, sleep: Callable[[float], None]) -> bool:
        limit, pause = self._description.start_timeout, 0.01
        deadline = time.monotonic() + limit
        while daemon.status() is None:
            sleep(pause := min(pause * 1.5, 0.2))
            if self._port in daemon.listens_on():
                return True
            if time.monotonic() > deadline:
                said = self.last_words()
                raise Refusal(f"it did not listen on the given port within {show_duration(limit)}{said}")
        return False


def exporter_for(target: ScrapeTarget, chosen: Path | None, folder: Path) -> Exporter:
    """Raises `Refusal` if there is none, or if its programs are missing."""
    if (source := chosen or target.exporter) is None:
        raise Refusal(
            f"the {target.tier} tier has no exporter of its own. Describe one in a TOML file, and name that "
            "with the option `exporter`, or as `exporter` in the rig's inventory"
        )
    if isinstance(source, str):
        return RunningExporter(source, target)
    return OwnExporter(Description(source), folder)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
