"""Builds the parts from the settings."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from faultwright import durable
from faultwright.catalog import Catalog
from faultwright.errors import FaultwrightError
from faultwright.evidence import Evidence
from faultwright.settings import Settings

if TYPE_CHECKING:
    from faultwright.backend import Backend, Link
    from faultwright.client import Client
    from faultwright.desk import Desk
    from faultwright.reaper import Reaper
    from faultwright_worker.lab.inventory import Inventory
    from faultwright_worker.lab.station import Station

LOCAL = "local-"
"""A local owner's name is this, and the name of its folder."""


def user() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def make_home(settings: Settings) -> Path:
    try:
        if not settings.home.is_dir():
            settings.home.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FaultwrightError(
            f"FAULTWRIGHT_HOME: {settings.home} cannot be made: {error.strerror}"
        ) from error
    return settings.home


def open_desk(settings: Settings, catalog: Catalog, **fields: Any) -> "Desk":
    from faultwright.desk import Desk
    from faultwright.store.database import Database
    from faultwright_migrations import upgrade

    def interrupted(owner: str) -> bool:
        lock = settings.home / "local" / owner.removeprefix(LOCAL) / "lock"
        return owner.startswith(LOCAL) and not durable.is_locked(lock)

    make_home(settings)
    database = Database(settings.database)
    upgrade(database)
    store = Evidence(settings.home / "evidence")
    return Desk(database, store, catalog, caller=user(), interrupted=interrupted, **fields)


def open_client(settings: Settings, server: str) -> "Client":
    from faultwright.client import Client

    if secret := settings.token or settings.admin_token:
        return Client(server, secret.get_secret_value())
    # The token that `up` made here is for that service, and must not be sent to another machine.
    kept = settings.home / "admin-token"
    if _on_loopback(server) and kept.is_file():
        return Client(server, kept.read_text(encoding="utf-8").strip())
    raise FaultwrightError(f"FAULTWRIGHT_TOKEN is not set. The service at {server} needs a token")


def _on_loopback(server: str) -> bool:
    from faultwright.client import LOOPBACK_HOSTS

    try:
        return urlsplit(server).hostname in LOOPBACK_HOSTS
    except ValueError:
        return False


def open_backend(server: str | None) -> "Backend":
    """The service, if one is named. Otherwise this machine's own database."""
    settings = Settings.load()
    if server := server or settings.server:
        return open_client(settings, server)
    return open_desk(settings, Catalog.of())


def load_inventory(lab: Path | None, catalog: Catalog) -> "Inventory":
    from faultwright_worker.lab.inventory import Inventory

    return Inventory.load(lab, catalog) if lab else Inventory()


def make_station(
    settings: Settings,
    folder: Path,
    catalog: Catalog,
    inventory: "Inventory",
    link: "Link",
    reaper: "Reaper",
    **fields: Any,
) -> "Station":
    from faultwright_worker.lab.station import Station

    secrets = (settings.token, settings.admin_token, settings.webhook_secret)
    return Station(
        folder=folder,
        lock_dir=settings.lock_dir,
        catalog=catalog,
        inventory=inventory,
        evidence=Evidence(settings.home / "evidence"),
        link=link,
        reaper=reaper,
        referee_timeout=settings.referee_timeout,
        secrets=tuple(each.get_secret_value() for each in secrets if each),
        **{"slots": settings.slots, **fields},
    )


def temporal_options() -> dict[str, Any]:
    """The arguments of every connection to Temporal."""
    from temporalio.contrib.pydantic import pydantic_data_converter
    from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter

    # The SDK's core warns of every poll that fails while a server restarts.
    level = "WARN" if os.environ.get("FAULTWRIGHT_DEBUG") else "OFF"
    telemetry = TelemetryConfig(logging=LoggingConfig(TelemetryFilter(core_level=level, other_level=level)))
    return {"data_converter": pydantic_data_converter, "runtime": Runtime(telemetry=telemetry)}


def start_logging() -> None:
    debug = bool(os.environ.get("FAULTWRIGHT_DEBUG"))
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("faultwright_worker").setLevel(logging.DEBUG if debug else logging.WARNING)
    logging.getLogger("temporalio").setLevel(logging.WARNING if debug else logging.ERROR)
