"""Builds the parts from the settings, and gives each the others that it needs.

Each function imports what it builds, so that a command loads only the libraries that it uses.
"""

import os
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.system.evidence import Evidence, Store
from faultwright.system.files import is_locked, read_or_create
from faultwright.telemetry.base import Telemetry

if TYPE_CHECKING:
    from temporalio.client import Client as TemporalClient

    from faultwright.protocol.host_service import HostService
    from faultwright.service.lab.hosts import Hosts
    from faultwright.service.lab.mirroring import OwnFolder
    from faultwright.service.lab.rigs import Rigs
    from faultwright.service.resources import Resources
    from faultwright.service.runs import Runs
    from faultwright.service.suites import Suites
    from faultwright.service.unit_of_work import UnitOfWork
    from faultwright.system.child_cleanup import ChildCleanup
    from faultwright_worker.control.reconciler import Task
    from faultwright_worker.control_worker import ControlWorker
    from faultwright_worker.lab.host.host import LabHost
    from faultwright_worker.lab.host.inventory import Inventory

LOCAL = "local-"
"""The prefix of a local owner's name. The rest is the name of its folder."""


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


@dataclass(frozen=True)
class Storage:
    """The database, the evidence store and the lock folder, which a process opens once for all its parts."""

    uow: "UnitOfWork"
    store: Store
    lock_dir: Path


def open_storage(settings: Settings, telemetry: Telemetry | None = None) -> Storage:
    """Also brings the database to this release's schema."""
    from faultwright.service.unit_of_work import UnitOfWork
    from faultwright.store.database import Database
    from faultwright_migrations import upgrade

    if not settings.database_url:
        make_home(settings)
    database = Database(settings.database)
    upgrade(database)
    _ = database.id  # This creates the row that `lock_rigs` locks.
    return storage_of(settings, UnitOfWork(database, telemetry or Telemetry()))


def storage_of(settings: Settings, uow: "UnitOfWork") -> Storage:
    from faultwright.store.evidence import DatabaseEvidence

    store = Evidence(settings.home / "evidence") if uow.database.sqlite else DatabaseEvidence(uow.database)
    return Storage(uow, store, settings.lock_dir)


def local_folder(settings: Settings, owner: str) -> Path:
    return settings.home / "local" / owner.removeprefix(LOCAL)


def is_interrupted(settings: Settings, owner: str) -> bool:
    """Whether the owner is a local `run` command whose process has died."""
    return owner.startswith(LOCAL) and not is_locked(local_folder(settings, owner) / "lock")


def make_runs(
    settings: Settings,
    storage: Storage,
    catalog: Catalog,
    *,
    local_owner: str | None = None,
    attended: bool = True,
    allowlist: WebhookAllowlist | None = None,
    workflows_url: str | None = None,
) -> "Runs":
    """New runs belong to the service, unless `local_owner` is given."""
    from faultwright.service.runs import SERVICE, Runs
    from faultwright.service.submitting.validate import Validator

    owner = local_owner or SERVICE
    validator = Validator(
        uow=storage.uow,
        catalog=catalog,
        owner=owner,
        trusted=owner != SERVICE,
        allowlist=allowlist or WebhookAllowlist(),
        signs_callbacks=bool(settings.webhook_secrets),
        cipher=settings.cipher("secret_key") if allowlist else None,
    )
    return Runs(
        uow=storage.uow,
        store=storage.store,
        validator=validator,
        owner=owner,
        caller=user(),
        attended=attended,
        is_interrupted=partial(is_interrupted, settings),
        workflows_url=workflows_url,
        names_workflows=owner == SERVICE and not settings.payload_key,
        public_url=settings.public_url,
    )


def make_suites(runs: "Runs") -> "Suites":
    """New suites have the owner and the caller of `runs`."""
    from faultwright.service.suites import Suites

    return Suites(runs)


def _own_folder(storage: Storage) -> "OwnFolder":
    from faultwright.service.lab.mirroring import OwnFolder
    from faultwright_worker.lab.host.lock_folder import LockFolder

    return OwnFolder(storage.uow, LockFolder(storage.lock_dir))


def make_rigs(storage: Storage) -> "Rigs":
    from faultwright.service.lab.rigs import Rigs

    return Rigs(storage.uow, _own_folder(storage), user())


def make_local_hosts(storage: Storage, owner: str) -> "Hosts":
    from faultwright.service.lab.hosts import Hosts

    return Hosts(storage.uow, storage.store, owner, _own_folder(storage))


def make_resources(
    settings: Settings,
    storage: Storage,
    catalog: Catalog,
    allowlist: WebhookAllowlist,
    *,
    temporal_address: str | None = None,
    temporal_namespace: str = "default",
    temporal_ui: str | None = None,
    temporal_ui_read_only: bool = False,
) -> "Resources":
    """All of a service's resources. A command that needs only one makes that one, and imports less."""
    from faultwright.service.lab.hosts import Hosts
    from faultwright.service.resources import Resources
    from faultwright.service.tokens import Tokens
    from faultwright.service.webhooks import Webhooks

    uow, store, caller = storage.uow, storage.store, user()
    workflows_url = temporal_ui and f"{temporal_ui}/namespaces/{temporal_namespace}/workflows"
    runs = make_runs(settings, storage, catalog, allowlist=allowlist, workflows_url=workflows_url)
    payload_cipher = settings.cipher("payload_key")
    payload_key_id = payload_cipher.key_ids[0] if payload_cipher else None
    return Resources(
        runs=runs,
        rigs=make_rigs(storage),
        hosts=Hosts(
            uow, store, runs.owner, _own_folder(storage), temporal_address, temporal_namespace, payload_key_id
        ),
        tokens=Tokens(uow, caller),
        webhooks=Webhooks(
            uow=uow,
            allowlist=allowlist,
            cipher=settings.cipher("secret_key"),
            callback_secrets=settings.webhook_secrets,
            public_url=settings.public_url,
            caller=caller,
        ),
        temporal_ui_read_only=temporal_ui_read_only,
    )


def make_control_worker(
    settings: Settings, storage: Storage, client: "TemporalClient", owner: str
) -> "ControlWorker":
    """A worker that only drives this owner's runs, which is all that a local `run` needs."""
    from faultwright.protocol.workflow import control_queue
    from faultwright_worker.control.reconciler import Reconciler
    from faultwright_worker.control.run_activities import RunActivities
    from faultwright_worker.control_worker import ControlWorker

    uow = storage.uow
    reconciler = Reconciler(
        uow,
        client,
        owner,
        partial(is_interrupted, settings),
        host_timeout=settings.host_timeout,
        rig_host_timeout=settings.rig_host_timeout,
    )
    return ControlWorker(
        client, control_queue(uow.database.id), RunActivities(uow, storage.store), reconciler
    )


def make_service_control_worker(
    settings: Settings,
    storage: Storage,
    client: "TemporalClient",
    resources: "Resources",
    catch_up: timedelta | None,
) -> "ControlWorker":
    """A worker that also delivers webhooks, announces lost hosts, fires schedules and applies retention."""
    import asyncio

    from faultwright.service.lab.host_alarms import HostAlarms
    from faultwright.service.scheduling.firing import Firing
    from faultwright.system.clock import Clock, now
    from faultwright_worker.control.lost_histories import LostHistories
    from faultwright_worker.control.retention import RetentionTimer
    from faultwright_worker.control.schedules import TemporalSchedules
    from faultwright_worker.control.webhooks import WebhookSender

    uow, retention = storage.uow, settings.retention
    sender = WebhookSender(resources.webhooks, resources.webhooks.allowlist, uow.telemetry)
    in_temporal = TemporalSchedules(uow, client)

    async def fire_schedules() -> None:
        await in_temporal.delete_all()
        await asyncio.to_thread(Firing(resources.runs, catch_up).fire_due, now())

    maintenance: list[Task] = [
        partial(asyncio.to_thread, resources.rigs.catch_up),
        partial(asyncio.to_thread, resources.suites.finish_left_over),
        partial(asyncio.to_thread, HostAlarms(uow, resources.runs.is_interrupted, Clock()).check),
        fire_schedules,
        LostHistories(uow, client).check_some,
    ]
    if retention is not None:
        maintenance.append(RetentionTimer(uow, storage.store, retention).prune_if_due)
    return replace(
        make_control_worker(settings, storage, client, resources.runs.owner),
        service_activities=[sender.deliver, in_temporal.fire],
        at_start=[
            partial(asyncio.to_thread, resources.webhooks.seal_urls),
            partial(asyncio.to_thread, resources.webhooks.start_again),
        ],
        maintenance=maintenance,
        # A replica that is only busy must keep its runs. Another would have to replay them, and this one
        # would hold its stale copies until the SDK's cache is full.
        sticky_timeout=timedelta(seconds=5),
    )


def with_generated_secrets(settings: Settings) -> tuple[Settings, dict[str, Path]]:
    """The settings with each unset secret of `up` generated once, and the files that keep those secrets."""
    from faultwright.store.admin import subscriptions, tokens

    makers = {
        "admin_token": tokens.new_secret,
        "webhook_secret": subscriptions.new_secret,
        "secret_key": tokens.new_secret,
    }
    files = {name: settings.home / name.replace("_", "-") for name in makers if not getattr(settings, name)}
    made = {name: SecretStr(read_or_create(file, makers[name])) for name, file in files.items()}
    return settings.model_copy(update=made), files


def load_inventory(lab: Path | None, catalog: Catalog) -> "Inventory":
    from faultwright_worker.lab.host.inventory import Inventory

    return Inventory.load(lab, catalog) if lab else Inventory()


def make_lab_host(
    settings: Settings,
    folder: Path,
    catalog: Catalog,
    inventory: "Inventory",
    service: "HostService",
    child_cleanup: "ChildCleanup",
    store: Store | None = None,
    **fields: Any,
) -> "LabHost":
    """Pass the service's `store` if the service is in this process. If it is a folder, the host shares it."""
    from faultwright_worker.lab.host.host import LabHost

    return LabHost(
        folder=folder,
        lock_dir=settings.lock_dir,
        catalog=catalog,
        inventory=inventory,
        evidence=store if isinstance(store, Evidence) else Evidence(folder / "evidence"),
        shares_evidence=isinstance(store, Evidence),
        service=service,
        child_cleanup=child_cleanup,
        referee_timeout=settings.referee_timeout,
        secrets=tuple(settings.secrets()),
        **{"slots": settings.slots, **fields},
    )
