"""Builds the parts from the settings."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from faultwright import telemetry
from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import LOOPBACK, WebhookAllowlist
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.system.evidence import Evidence, Store
from faultwright.system.files import is_locked, keep

if TYPE_CHECKING:
    from faultwright.client import Client
    from faultwright.client.admin import AdminClient
    from faultwright.client.lab_host import HostClient
    from faultwright.protocol.service import HostService, RunService
    from faultwright.service.admin import Admin
    from faultwright.service.runs import Desk
    from faultwright.system.child_cleanup import ChildCleanup
    from faultwright_worker.lab.host.host import LabHost
    from faultwright_worker.lab.host.inventory import Inventory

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
    from faultwright.service.runs import Desk
    from faultwright.store.database import Database
    from faultwright.store.evidence import DatabaseEvidence
    from faultwright_migrations import upgrade

    def interrupted(owner: str) -> bool:
        lock = settings.home / "local" / owner.removeprefix(LOCAL) / "lock"
        return owner.startswith(LOCAL) and not is_locked(lock)

    if not settings.database_url:
        make_home(settings)
    database = Database(settings.database)
    upgrade(database)
    _ = database.id  # Its row is also the lock on the rigs.
    store = Evidence(settings.home / "evidence") if database.sqlite else DatabaseEvidence(database)
    return Desk(database, store, catalog, caller=user(), interrupted=interrupted, **fields)


def open_service(settings: Settings, catalog: Catalog, **fields: Any) -> "Desk":
    payloads = settings.cipher("payload_key")
    return open_desk(
        settings,
        catalog,
        telemetry=telemetry.from_environment(),
        webhook_secrets=settings.webhook_secrets,
        cipher=settings.cipher("secret_key"),
        payload_key=payloads.key_ids[0] if payloads else None,
        **fields,
    )


def open_office(server: str | None, catalog: Catalog | None = None) -> "Admin | AdminClient":
    settings = Settings.load()
    if server := server or settings.server:
        from faultwright.client.admin import AdminClient

        return AdminClient(server, _token(settings, server))
    from faultwright.service.admin import Admin

    embedded = (settings.home / "service").is_dir()
    if embedded:
        settings, _ = with_own_secrets(settings)
    destinations = WebhookAllowlist.of(f"{LOOPBACK if embedded else ''},{settings.webhook_allow}")
    return Admin(open_service(settings, catalog or Catalog.of(), destinations=destinations))


def with_own_secrets(settings: Settings) -> tuple[Settings, dict[str, Path]]:
    """`up` makes the secrets that are not set, and keeps them in these files."""
    from faultwright.store.admin import subscriptions, tokens

    makers = {
        "admin_token": tokens.new_secret,
        "webhook_secret": subscriptions.new_secret,
        "secret_key": tokens.new_secret,
    }
    files = {name: settings.home / name.replace("_", "-") for name in makers if not getattr(settings, name)}
    made = {name: SecretStr(keep(file, makers[name])) for name, file in files.items()}
    return settings.model_copy(update=made), files


def open_client(settings: Settings, server: str) -> "Client":
    from faultwright.client import Client

    return Client(server, _token(settings, server))


def open_link(settings: Settings, server: str) -> "HostClient":
    from faultwright.client.lab_host import HostClient

    return HostClient(server, _token(settings, server))


def _token(settings: Settings, server: str) -> str:
    if secret := settings.token or settings.admin_token:
        return secret.get_secret_value()
    # The token that `up` made here is for that service, and must not be sent to another machine.
    kept = settings.home / "admin-token"
    if _on_loopback(server) and kept.is_file():
        return kept.read_text(encoding="utf-8").strip()
    raise FaultwrightError(f"FAULTWRIGHT_TOKEN is not set. The service at {server} needs a token")


def _on_loopback(server: str) -> bool:
    from faultwright.client.http import LOOPBACK_HOSTS

    try:
        return urlsplit(server).hostname in LOOPBACK_HOSTS
    except ValueError:
        return False


def open_backend(server: str | None) -> "RunService":
    """The service, if one is named. Otherwise this machine's own database."""
    settings = Settings.load()
    if server := server or settings.server:
        return open_client(settings, server)
    return open_desk(settings, Catalog.of())


def load_inventory(lab: Path | None, catalog: Catalog) -> "Inventory":
    from faultwright_worker.lab.host.inventory import Inventory

    return Inventory.load(lab, catalog) if lab else Inventory()


def make_lab_host(
    settings: Settings,
    folder: Path,
    catalog: Catalog,
    inventory: "Inventory",
    link: "HostService",
    child_cleanup: "ChildCleanup",
    store: Store | None = None,
    **fields: Any,
) -> "LabHost":
    """`store` is the service's, if that is in this process. The host shares it if it is a folder."""
    from faultwright_worker.lab.host.host import LabHost

    return LabHost(
        folder=folder,
        lock_dir=settings.lock_dir,
        catalog=catalog,
        inventory=inventory,
        evidence=store if isinstance(store, Evidence) else Evidence(folder / "evidence"),
        shares_evidence=isinstance(store, Evidence),
        link=link,
        child_cleanup=child_cleanup,
        referee_timeout=settings.referee_timeout,
        secrets=tuple(settings.secrets()),
        **{"slots": settings.slots, **fields},
    )
