"""What `grade` does before the run: it turns its flags into a sweep, checks that, and perhaps saves it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError
from faultwright.plugins.authoring import SubstrateRequest
from faultwright.plugins.builtin.verbs import Set
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.dry_run import dry_run
from faultwright.scenario.lint_rules import doubts
from faultwright_cli import compose, connect
from faultwright_cli.actions.authoring.drafting.draft import Draft, write_new
from faultwright_cli.actions.authoring.drafting.referee import ChosenReferee, NamedReferee, read_arms
from faultwright_cli.actions.authoring.drafting.substrate import (
    ChosenSubstrate,
    OfferedRig,
    choose_on_rig,
    choose_substrate,
)
from faultwright_cli.actions.authoring.drafting.sweep import (
    judged_faults,
    named_faults,
    named_verbs,
    write_sweep,
)
from faultwright_cli.output import terminal


@dataclass(frozen=True, kw_only=True)
class GradeFlags:
    substrate: SubstrateRequest
    rig: str | None = None
    lab: Path | None = None
    server: str | None = None
    mode: str | None = None
    configs: Sequence[Path] = ()
    options: Sequence[str] = ()
    arms: Sequence[str] = ()
    faults: Sequence[str] = ()
    entities: Sequence[str] = ()
    sample: int | None = None
    save: Path | None = None


def prepare(named: NamedReferee, flags: GradeFlags) -> Bundle:
    """The sweep, ready to run. It is saved only once it has passed every check that needs no equipment."""
    draft = _draft(named, flags)
    unsaved = draft.unsaved()
    plan = unsaved.plan(named.catalog)
    if not flags.rig:  # A rig's inventory may add to the setup.
        dry_run(plan)
    bundle = unsaved.for_service(named.catalog) if flags.server else unsaved.bundle()
    for doubt in doubts(plan, named.catalog) if flags.faults else ():
        terminal.err(f"warning: {doubt.message}")
    if flags.save:
        _save(draft, flags.save, named, flags.lab)
    return bundle


def _draft(named: NamedReferee, flags: GradeFlags) -> Draft:
    catalog = named.catalog
    if flags.server and (flags.substrate.target or flags.arms):
        flag, instead = ("--arm", "installed there") if flags.arms else ("--target", "named with --rig")
        raise FaultwrightError(f"{flag} is for a local run. {flags.server} uses only what is {instead}")
    referee = ChosenReferee.of(named.referee, flags.mode, flags.configs, flags.options)
    arms, verbs = read_arms(flags.arms), named_verbs(catalog, flags.faults)
    substrate = _substrate(catalog, referee.asking(replace(flags.substrate, faults=verbs)), flags)
    # `set` is always tried: a reading past its limit is what people most expect a monitor to notice.
    faults = named_faults(catalog, substrate, verbs) or judged_faults(
        catalog, substrate, referee.arm, also=Set
    )
    draft = Draft()
    draft.add("name", f"grade {named.referee.name}")
    substrate.write(draft)
    referee.write(draft)
    draft.add_each("arms", {name: {"executable": each} for name, each in arms.items()}, "--arm")
    write_sweep(draft, faults, flags.entities, flags.sample)
    return draft


def _substrate(catalog: Catalog, request: SubstrateRequest, flags: GradeFlags) -> ChosenSubstrate:
    if flags.rig is None:
        if flags.lab:
            raise FaultwrightError("--lab is the inventory of rigs. Name one of them with --rig")
        return choose_substrate(catalog, request)
    if request.target or request.mockup:
        raise FaultwrightError("give only one of --target, --mockup and --rig")
    if flags.server:
        served = connect.make_client(Settings.load(), flags.server).rigs()
        rigs = {each.name: OfferedRig(each.tiers) for each in served}
        return choose_on_rig(catalog, request, flags.rig, rigs, f"on {flags.server}")
    if not flags.lab:
        raise FaultwrightError("--rig needs --lab FILE, the inventory that has the rig, or --server URL")
    own = compose.load_inventory(flags.lab, catalog).rigs
    rigs = {name: OfferedRig(each.entry.tiers, list(each.performs.values())) for name, each in own.items()}
    return choose_on_rig(catalog, request, flags.rig, rigs, f"in {flags.lab}")


def _save(draft: Draft, out: Path, named: NamedReferee, lab: Path | None) -> None:
    """A file that holds this very sweep is left as it is, so that the same command can be given again."""
    text = "# Written by `faultwright grade`. Edit it, and give it to `faultwright run`.\n"
    text += named.reminder() + draft.text(out)
    if not _holds(out, text.encode()):
        write_new(out, text)
    command = ["faultwright", *named.plugins.arguments(), "run", str(out), *([f"--lab={lab}"] if lab else [])]
    terminal.err(f"saved {out}. Run it again with: {shlex.join(command)}")


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.stat().st_size == len(data) and file.read_bytes() == data
