"""Gives a command what it talks to: a client if a server is named, and otherwise this machine's database."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import LOOPBACK, WebhookAllowlist
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.telemetry import from_environment
from faultwright_cli.compose import (
    make_resources,
    make_rigs,
    make_runs,
    make_suites,
    open_storage,
    user,
    with_generated_secrets,
)

if TYPE_CHECKING:
    from faultwright.client import Client
    from faultwright.client.admin import AdminClient
    from faultwright.client.lab_host import HostClient
    from faultwright.protocol.rig_service import RigService
    from faultwright.protocol.service import HistoryService, RunService, SuiteService
    from faultwright.service.lab.host_upkeep import HostUpkeep
    from faultwright.service.resources import Resources
    from faultwright.service.schedules import Schedules
    from faultwright.service.tokens import Tokens
    from faultwright.service.webhooks import Webhooks

T = TypeVar("T")


def open_runs(server: str | None) -> "RunService":
    settings = Settings.load()
    if server := server or settings.server:
        return make_client(settings, server)
    return make_runs(settings, open_storage(settings), Catalog.of())


def open_runs_and_suites(server: str | None) -> "tuple[RunService, SuiteService]":
    settings = Settings.load()
    if server := server or settings.server:
        return (client := make_client(settings, server)), client
    return (runs := make_runs(settings, open_storage(settings), Catalog.of())), make_suites(runs)


def open_histories(server: str | None) -> "HistoryService":
    settings = Settings.load()
    if server := server or settings.server:
        return make_client(settings, server)
    from faultwright.service.history.histories import Histories

    return Histories(make_suites(make_runs(settings, open_storage(settings), Catalog.of())))


def open_rigs(server: str | None) -> "RigService":
    settings = Settings.load()
    if server := server or settings.server:
        return make_client(settings, server)
    return make_rigs(open_storage(settings))


def open_hosts(server: str | None) -> "HostUpkeep | Client":
    settings = Settings.load()
    if server := server or settings.server:
        return make_client(settings, server)
    from faultwright.service.lab.host_upkeep import HostUpkeep

    return HostUpkeep(open_storage(settings).uow, user())


def open_tokens(server: str | None) -> "Tokens | AdminClient":
    return _open_admin(server, lambda resources: resources.tokens)


def open_webhooks(server: str | None) -> "Webhooks | AdminClient":
    return _open_admin(server, lambda resources: resources.webhooks)


def open_schedules(server: str | None, catalog: Catalog | None = None) -> "Schedules | AdminClient":
    return _open_admin(server, lambda resources: resources.schedules, catalog)


def _open_admin(
    server: str | None, pick: Callable[["Resources"], T], catalog: Catalog | None = None
) -> "T | AdminClient":
    settings = Settings.load()
    if server := server or settings.server:
        return make_admin_client(settings, server)
    # If `faultwright up` has used this state folder, use the secrets and the allowlist that it does.
    embedded = (settings.home / "service").is_dir()
    if embedded:
        settings, _ = with_generated_secrets(settings)
    allowlist = WebhookAllowlist.of(f"{LOOPBACK if embedded else ''},{settings.webhook_allow}")
    storage = open_storage(settings, from_environment())
    return pick(make_resources(settings, storage, catalog or Catalog.of(), allowlist))


def make_client(settings: Settings, server: str) -> "Client":
    from faultwright.client import Client

    return Client(server, _token(settings, server))


def make_admin_client(settings: Settings, server: str) -> "AdminClient":
    from faultwright.client.admin import AdminClient

    return AdminClient(server, _token(settings, server))


def make_host_client(settings: Settings, server: str) -> "HostClient":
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
