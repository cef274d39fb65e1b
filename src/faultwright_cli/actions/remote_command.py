"""The stages of a command whose runs go to a service."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from faultwright.errors import Denied, FaultwrightError, NotFound, Unavailable
from faultwright.protocol.service import MANIFEST
from faultwright.records.run import Run, titles
from faultwright.records.suite import Member, NewSuite, RefusedMember, Suite
from faultwright.reports.contents import ReportedSuite
from faultwright_cli.actions.follow import Follower
from faultwright_cli.actions.results import Results
from faultwright_cli.actions.submit import refusal, unstored, with_callback
from faultwright_cli.output import terminal
from faultwright_cli.signals import interrupts

if TYPE_CHECKING:
    from faultwright.client import Client


@contextmanager
def keyed(key: str | None) -> Iterator[str]:
    """Yields the idempotency key of a submission, and tells the user of it if no answer comes."""
    key = key or secrets.token_hex(16)
    try:
        yield key
    except Unavailable as error:
        way_out = (
            f"If it has taken the request, repeating it with --idempotency-key {key} starts nothing twice"
        )
        raise Unavailable(f"{str(error).removesuffix('.')}. {way_out}") from error
    except FaultwrightError as error:
        if unknown := re.search(r"(?:^|; )(image|on_mismatch): unknown key", str(error)):
            flag = unknown[1].replace("_", "-")
            raise FaultwrightError(
                f"this service is of a release that has no --{flag}. Upgrade it"
            ) from error
        raise


def run_suite(client: "Client", new: NewSuite, key: str | None, results: Results, *, detach: bool) -> bool:
    """Whether it left the runs going."""
    try:
        with keyed(key) as chosen:
            suite = client.submit_suite(new, chosen)
    except NotFound:
        terminal.err("This service is of a release that has no suites. It gets the runs one by one")
        return run_each(client, with_callback(new.members, new.callback_url), key, results, detach=detach)
    if detached := attend_suite(client, suite, results, detach=detach):
        accepted = []
        for run in results.suites[suite.id].runs():
            # The suite's document has only a summary of each run.
            whole = client.run(run.id) if results.as_json or run.state == "finished" else run
            if whole.state == "finished" and MANIFEST not in whole.evidence:
                results.add(client, whole)
            else:
                accepted.append(whole)
        _print_ids(accepted, results, refused=len(accepted) < len(suite.runs))
    return detached


def attend_suite(client: "Client", suite: Suite, results: Results, *, detach: bool) -> bool:
    """Follow a new suite to its end, or say that it is left going."""
    follower = Follower(client, cancels=True, suites=client)
    with follower.cancelling_on_error(runs := ReportedSuite(suite).runs(), results.update):
        results.begin(client, suite)
        results.expect(runs)
    return _attend(client, follower, runs, results, detach=detach)


def run_each(
    client: "Client",
    members: Sequence[Member | RefusedMember],
    key: str | None,
    results: Results,
    *,
    detach: bool,
) -> bool:
    """Submit each as a run of its own. Whether it left them going."""
    follower = Follower(client, cancels=True)
    runs, refused, unexpected = _submit_each(client, members, key)
    with follower.cancelling_on_error(runs, results.update):
        results.expect(runs)
        for each in refused:
            results.add(client, unstored(each))
        if unexpected:
            raise unexpected
    if detached := _attend(client, follower, runs, results, detach=detach):
        _print_ids(runs, results, refused=bool(refused))
    return detached


def _submit_each(
    client: "Client", members: Sequence[Member | RefusedMember], key: str | None
) -> tuple[list[Run], list[RefusedMember], Exception | None]:
    """An unexpected error ends the submissions. It is returned, so that the earlier runs can be cancelled."""
    runs: list[Run] = []
    unexpected = None
    refused = [each for each in members if isinstance(each, RefusedMember)]
    for position, member in enumerate(each for each in members if isinstance(each, Member)):
        try:
            if interrupts.received:
                raise FaultwrightError("interrupted before it was submitted")
            if unexpected:
                raise FaultwrightError("not submitted, because an earlier submission met an error")
            with keyed(key) as key:  # One is chosen for the whole command.
                own_key = f"{key}/{position}" if position else key
                runs.append(client.submit(member.bundle, member.options, own_key))
        except Exception as error:
            if isinstance(error, Unavailable | Denied) and not runs:
                raise
            unexpected = unexpected if isinstance(error, FaultwrightError) else error
            refused.append(refusal(member.bundle.label, error, member.bundle.variables))
    return runs, refused, unexpected


def _attend(client: "Client", follower: Follower, runs: list[Run], results: Results, *, detach: bool) -> bool:
    if detach and not follower.interrupted:
        return True
    for run, title in zip(runs, titles(runs), strict=True):
        link = f"  {run.links.temporal_ui}" if run.links.temporal_ui else ""
        terminal.err(f"run {run.id}: {title}{f' on {run.rig}' if run.rig else ''}{link}")
    results.follow(client, follower, runs, "wait")
    return False


def _print_ids(runs: Sequence[Run], results: Results, *, refused: bool) -> None:
    results.cut_short |= refused
    for run in runs:
        terminal.out(run.model_dump_json(ensure_ascii=True) if results.as_json else run.id)
