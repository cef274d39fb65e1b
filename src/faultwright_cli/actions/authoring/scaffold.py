"""What `scaffold` does. It refuses to write a scenario that `lint --strict` would reject."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from faultwright.errors import FaultwrightError, UnknownName, WithDetails
from faultwright.plugins.authoring import ScaffoldRequest, SubstrateRequest
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.lint import lint
from faultwright.scenario.named_files import NamedFiles
from faultwright.scenario.planning.plan import compile_plan
from faultwright.syntax.located_errors import Document
from faultwright.wording import listing
from faultwright_cli.actions.authoring.asking import ask_referee
from faultwright_cli.actions.authoring.drafting.draft import Draft, path_to_write
from faultwright_cli.actions.authoring.drafting.referee import ChosenReferee, NamedReferee
from faultwright_cli.actions.authoring.drafting.substrate import choose_substrate
from faultwright_cli.actions.authoring.drafting.sweep import judged_faults, write_sweep
from faultwright_cli.actions.authoring.first_fault import find_caught_fault, write_phases
from faultwright_cli.actions.authoring.session import opened
from faultwright_cli.actions.vertical_hook import find_hook
from faultwright_cli.options import Plugins

_SAMPLE_ON_EQUIPMENT = 10


@dataclass(frozen=True, kw_only=True)
class ScaffoldFlags:
    substrate: SubstrateRequest
    configs: Sequence[Path] = ()
    referee: str | None = None
    mode: str | None = None
    options: Sequence[str] = ()
    vertical: str | None = None
    sweep: bool = False
    out: Path | None = None


def scaffold(plugins: Plugins, flags: ScaffoldFlags) -> str:
    """A vertical knows its referee's configs best. All else is found by asking the referee."""
    request = flags.substrate
    if not (flags.configs or flags.referee or request.target or request.mockup):
        raise FaultwrightError("scaffold needs --target URL, --mockup DIR, --referee NAME or --config FILE")
    if flags.configs and not (flags.referee or flags.options or request.mockup):
        catalog = plugins.catalog()
        advice = "Name the referee with --referee"
        write = find_hook(catalog, lambda each: each.scaffold, flags.vertical, "scaffolds", advice)
        text = write(_request(flags))
    else:
        named = NamedReferee.find(
            plugins, flags.referee or _default_referee(plugins.catalog(), flags.vertical)
        )
        catalog, text = named.catalog, named.reminder() + _draft(named, flags).text(flags.out)
    _refuse_unless_clean(text, flags.out, catalog)
    return text


def _request(flags: ScaffoldFlags) -> ScaffoldRequest:
    configs, named = list(dict.fromkeys(flags.configs)), NamedFiles()
    for each in configs:
        named.add(str(each), each)
    access = asdict(flags.substrate.target) if flags.substrate.target else {}
    return ScaffoldRequest(
        configs=tuple(each.absolute() for each in configs),
        written_configs=tuple(path_to_write(each, flags.out) for each in configs),
        ask=ask_referee,
        sweep=flags.sweep,
        mode=flags.mode,
        target=access.pop("url", None),
        **access,
    )


def _default_referee(catalog: Catalog, vertical: str | None) -> str:
    defaults = {each.name: each.default_referee for each in catalog.verticals}
    if vertical is not None and vertical not in defaults:
        raise UnknownName("vertical", vertical, defaults)
    if not (name := catalog.default_referee if vertical is None else defaults[vertical]):
        raise FaultwrightError(
            f"there is no default referee. Give --referee one of: {listing(catalog.referees)}"
        )
    return name


def _draft(named: NamedReferee, flags: ScaffoldFlags) -> Draft:
    referee = ChosenReferee.of(named.referee, flags.mode, flags.configs, flags.options)
    arm, substrate = referee.arm, choose_substrate(named.catalog, referee.asking(flags.substrate))
    tier, draft = substrate.tier, Draft()
    substrate.write(draft)
    referee.write(draft)
    # A monitor sees states best. A referee of captures is about readings, and would miss every part.
    faults = sorted(judged_faults(named.catalog, substrate, arm), key=lambda each: not each[0].for_parts)
    faults = [each for each in faults if arm.selective or not each[0].for_parts] or faults
    if flags.sweep:
        sample = None if tier.self_contained else _SAMPLE_ON_EQUIPMENT
        write_sweep(draft, faults, sample=sample, parts=arm.selective)
        return draft
    if arm.capabilities.virtual_time:
        raise FaultwrightError(f"scaffold writes only sweeps for {arm.referee.name}. Add --sweep")
    if tier.state != "process":
        raise FaultwrightError(
            f"scaffold tries faults, and only a run may fault the {tier.name} tier. Add --sweep"
        )
    at_once = [verb for verb, _ in faults if arm.capabilities.captures_to_see.get(verb.verb, 1) == 1]
    with opened(tier, substrate.valid_setup(), arm.paths) as session:
        write_phases(draft, arm, find_caught_fault(session, arm, at_once))
    return draft


def _refuse_unless_clean(text: str, out: Path | None, catalog: Catalog) -> None:
    folder = (out.parent if out else Path()).resolve()
    document = Document.of(text.encode(), str(out or "scaffold"))

    def find(name: str) -> Path:
        # Normalise the path: the folder of `out` may not exist yet, and `..` cannot be followed through it.
        return Path(os.path.normpath(folder / name)) if out else folder / name

    remarks = lint(document, catalog, lambda: compile_plan(document, catalog, find))
    if found := [line for each in remarks if each.fails(strict=True) for line in each.lines()]:
        raise WithDetails("nothing was written, because `lint` would reject it:", *found)
