"""An operator's commands: tokens, webhooks and schedules."""

import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.wording import count
from faultwright_cli.options import (
    AsJson,
    Build,
    EachRig,
    ModelT,
    Paths,
    ScenarioTags,
    Server,
    Sha256,
    Vars,
    from_flags,
    selection_of,
)
from faultwright_cli.output import streams, terminal

if TYPE_CHECKING:
    from pydantic import BaseModel

    from faultwright.client.admin import AdminClient
    from faultwright.records.admin import Schedule
    from faultwright.service.schedules import Schedules
    from faultwright.service.tokens import Tokens
    from faultwright.service.webhooks import Webhooks

tokens = typer.Typer(help="Create, list and revoke API tokens.", no_args_is_help=True)
webhooks = typer.Typer(help="Manage webhook subscriptions, and see their deliveries.", no_args_is_help=True)
schedules = typer.Typer(help="Start runs nightly, or at an interval.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME")]
Id = Annotated[str, typer.Argument(metavar="ID")]


def _tokens(server: str | None) -> "Tokens | AdminClient":
    from faultwright_cli import connect

    return connect.open_tokens(server)


def _webhooks(server: str | None) -> "Webhooks | AdminClient":
    from faultwright_cli import connect

    return connect.open_webhooks(server)


def _schedules(server: str | None) -> "Schedules | AdminClient":
    from faultwright_cli import connect

    return connect.open_schedules(server)


def _show(
    items: Sequence[ModelT], columns: str, as_json: bool, **computed: Callable[[ModelT], object]
) -> None:
    """Print JSON lines or a table. Each column is a field of the items, or is one of `computed`."""

    def cell(item: ModelT, name: str) -> str:
        value = computed[name](item) if name in computed else getattr(item, name)
        if isinstance(value, datetime):
            return f"{value.astimezone():%Y-%m-%d %H:%M}"
        return ",".join(value) if isinstance(value, list) else "-" if value is None else str(value)

    if as_json:
        for item in items:
            terminal.out(item.model_dump_json(ensure_ascii=True))
    elif items:
        names = columns.split()
        terminal.table(
            [[name.upper() for name in names], *([cell(i, name) for name in names] for i in items)]
        )
    else:
        terminal.err("There are none.")


def _show_secret(
    made: "BaseModel", secret: str | None, about: str, as_json: bool, if_lost: Callable[[], str]
) -> None:
    """Print only the secret on standard output, so that `$(...)` can capture it.

    If that fails, `if_lost` takes back what it can, and says what to do next.
    """
    terminal.err(f"{about} It is not shown again.")
    terminal.out(made.model_dump_json(ensure_ascii=True) if as_json else str(secret))
    if streams.flush_output():
        try:
            raise FaultwrightError(f"the secret could not be shown. {if_lost()}")
        except Unavailable as error:
            raise FaultwrightError(f"the secret could not be shown, and is still valid: {error}") from error


@tokens.command("create")
def create_token(
    name: Name,
    role: Annotated[Literal["viewer", "submitter", "operator", "worker", "admin"], typer.Option()],
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a worker: its host. Default: the token's name.")
    ] = None,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Make a token, and print it."""
    from faultwright.records.admin import TokenRequest

    service = _tokens(server)
    made = service.create_token(from_flags(TokenRequest, name=name, role=role, host=host))

    def if_lost() -> str:
        service.revoke_token(name)
        return f"The token {name} is revoked. Create one under another name"

    _show_secret(made, made.token, f"The {role} token {name}.", as_json, if_lost)


@tokens.command("list")
def list_tokens(server: Server = None, as_json: AsJson = False) -> None:
    """Show the tokens' names and roles."""
    _show(_tokens(server).tokens(), "name role host created_by created_at revoked_at", as_json)


@tokens.command()
def revoke(name: Name, server: Server = None) -> None:
    """Refuse a token from now on."""
    terminal.out(f"token {_tokens(server).revoke_token(name).name} is revoked")


@webhooks.command("add")
def subscribe(
    url: Annotated[str, typer.Argument(metavar="URL", help="`-` reads it from standard input.")],
    format: Annotated[
        Literal["standard", "slack", "teams"] | None,
        typer.Option(help="Default: slack for a Slack channel's URL, else standard."),
    ] = None,
    event: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TYPE",
            help="run.finished, run.waiting, rig.quarantined, suite.finished, host.offline or host.online. "
            "Default: the first three, and for a chat all.",
        ),
    ] = None,
    outcome: Annotated[
        list[str] | None,
        typer.Option("--outcome", metavar="OUTCOME", help="Only passed, failed or incomplete. Repeatable."),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="K[=V]", help="Only with this label. Repeatable.")
    ] = None,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Subscribe to events of runs, suites, rigs and hosts. Prints the signing secret, or a chat's id."""
    from faultwright.config import secret_urls
    from faultwright.records.admin import SubscriptionRequest
    from faultwright.syntax.encoding import decode

    labels: dict[str, str | None] = {}
    for key, has_value, value in (each.partition("=") for each in label or []):
        if key in labels:
            raise FaultwrightError(f"--label {key!r} is given twice. For either value, subscribe twice")
        labels[key] = value if has_value else None
    if url == "-":
        url = decode(sys.stdin.buffer.read(10_000) if sys.stdin else b"", "standard input").strip()
    filters = {"events": event or None, "outcomes": outcome or [], "labels": labels}
    service = _webhooks(server)
    made = service.subscribe(from_flags(SubscriptionRequest, url=url, format=format, **filters))
    if "failed" in made.outcomes and "incomplete" not in made.outcomes:
        terminal.err(
            "A run that could not be completed is incomplete, and this subscription will not hear of it. "
            "For all that did not pass, use: --outcome failed --outcome incomplete"
        )
    if not format and secret_urls.is_microsoft(url):
        terminal.err("It gets the standard JSON. A workflow that posts to Teams needs --format teams")
    if made.format != "standard" and not as_json:
        terminal.err(f"Subscription {made.id} posts to {made.url} in the format {made.format}.")
        terminal.out(made.id)
        return

    def if_lost() -> str:
        service.unsubscribe(made.id)
        return f"Subscription {made.id} is removed. Add it again"

    _show_secret(made, made.secret, f"The secret of subscription {made.id}.", as_json, if_lost)


@webhooks.command("list")
def list_subscriptions(server: Server = None, as_json: AsJson = False) -> None:
    """Show the subscriptions."""
    _show(
        _webhooks(server).subscriptions(),
        "id url format events outcomes labels created_by disabled",
        as_json,
        events=lambda each: each.all_events or each.events,
        outcomes=lambda each: each.outcomes or None,
        labels=lambda each: [k if v is None else f"{k}={v}" for k, v in each.labels.items()] or None,
    )


@webhooks.command()
def rotate(
    subscription: Id,
    overlap: Annotated[str, typer.Option(metavar="TIME", help="How long the old secret signs too.")] = "1d",
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Give a subscription a new secret, and print it."""
    from faultwright.records.admin import RotationRequest

    made = _webhooks(server).rotate(subscription, from_flags(RotationRequest, overlap=overlap).overlap)
    way_out = "The old secret signs until the overlap ends or you rotate again. Rotate again for one to use"
    _show_secret(made, made.secret, f"The new secret of subscription {made.id}.", as_json, lambda: way_out)


@webhooks.command("remove")
def unsubscribe(subscription: Id, server: Server = None) -> None:
    """End a subscription."""
    _webhooks(server).unsubscribe(subscription)


@webhooks.command()
def log(
    run: Annotated[str | None, typer.Option("--run", metavar="RUN")] = None,
    suite: Annotated[str | None, typer.Option("--suite", metavar="SUITE")] = None,
    state: Literal["pending", "delivered", "failed"] | None = None,
    limit: Annotated[int, typer.Option(metavar="N")] = 50,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Show deliveries, newest first."""
    from faultwright.records.admin import DeliveryFilter

    wanted = from_flags(DeliveryFilter, run=run, suite=suite, state=state, limit=limit)
    _show(
        _webhooks(server).deliveries(wanted).deliveries,
        "id created_at type run state last url",
        as_json,
        run=lambda each: each.run or each.suite,
        last=lambda each: each.attempts[-1].result if each.attempts else None,
    )


@webhooks.command()
def redeliver(delivery: Id, server: Server = None) -> None:
    """Send a delivery again, under the same webhook-id."""
    terminal.out(f"delivery {_webhooks(server).redeliver(delivery).id} is queued")


@schedules.command("add")
def add_schedule(
    context: typer.Context,
    name: Name,
    paths: Paths,
    var: Vars = None,
    tag: ScenarioTags = None,
    nightly: Annotated[str | None, typer.Option(metavar="HH:MM", help="Each day at this time.")] = None,
    cron: Annotated[str | None, typer.Option(metavar="FIELDS", help="Such as '0 2 * * 1-5'.")] = None,
    every: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 6h.")] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE")] = "UTC",
    rig: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    each_rig: EachRig = None,
    image: Annotated[
        str | None, typer.Option(metavar="URL", help="Have the rig hold this same image each time.")
    ] = None,
    sha256: Sha256 = None,
    build: Build = None,
    priority: Annotated[int, typer.Option(metavar="N")] = 0,
    label: Annotated[list[str] | None, typer.Option(metavar="K=V")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="RUN", help="A run, or `last-passed`.")] = None,
    server: Server = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario or a suite at set times. A time at which the last is still going is skipped."""
    from faultwright.records.admin import ScheduleRequest
    from faultwright_cli import connect
    from faultwright_cli.actions.run import run_options
    from faultwright_cli.actions.suites.schedule import on_each_rig_of_service, to_schedule
    from faultwright_cli.options.image import image_of

    if rig and each_rig:
        raise FaultwrightError("give either --rig or --each-rig")
    if sum(each is not None for each in (nightly, cron, every)) != 1:
        raise FaultwrightError("give one of --nightly, --cron and --every")
    if nightly is not None:
        try:
            at = datetime.strptime(nightly, "%H:%M")
        except ValueError:
            raise FaultwrightError(f"--nightly: {nightly!r} is not a time such as 02:30") from None
        cron = f"{at.minute} {at.hour} * * *"
    catalog, pinned = context.obj.catalog(), image_of(image, sha256, build, local=False)
    options = run_options(label or [], rig=rig, priority=priority, baseline=baseline, image=pinned)
    on_rigs = on_each_rig_of_service(server, options, each_rig) if each_rig else [options]
    started = to_schedule(name, paths, catalog, selection_of(var, tag), on_rigs)
    asked = from_flags(ScheduleRequest, name=name, cron=cron, every=every, timezone=timezone, **started)
    _show_schedules([connect.open_schedules(server, catalog).schedule(asked)], as_json)


def _show_schedules(found: Sequence["Schedule"], as_json: bool) -> None:
    def scenario(each: "Schedule") -> str:
        return f"a suite of {count(each.suite_runs, 'run')}" if each.suite_runs else each.scenario

    columns = "name scenario cron every timezone next_at last_run skipped problem"
    _show(found, columns, as_json, scenario=scenario, last_run=lambda each: each.last_suite or each.last_run)


@schedules.command("list")
def list_schedules(server: Server = None, as_json: AsJson = False) -> None:
    """Show the schedules. `runs` and `suites` with `--label schedule=NAME` show what they started."""
    _show_schedules(_schedules(server).schedules(), as_json)


@schedules.command("remove")
def remove_schedule(name: Name, server: Server = None) -> None:
    """Start no more of its runs."""
    _schedules(server).unschedule(name)
