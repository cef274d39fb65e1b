"""Has a vertical write a scenario, and refuses one that `lint --strict` would reject."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from faultwright.errors import FaultwrightError, Refusal, UnknownName, WithDetails
from faultwright.plugins.authoring import ScaffoldRequest
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.referee import Arguments, Case, Output, Referee, Report
from faultwright.plugins.substrate import Endpoint
from faultwright.scenario.lint import lint
from faultwright.scenario.planning.plan import compile_plan
from faultwright.syntax.located_errors import Document
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.wording import listing
from faultwright_worker.lab.processes.executables import environment_for, locate
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command, Unfinished, run_contained


def find_writer(catalog: Catalog, name: str | None) -> Callable[[ScaffoldRequest], str]:
    able = {each.name: each.scaffold for each in catalog.verticals if each.scaffold}
    if not able:
        raise FaultwrightError("no loaded vertical writes scaffolds. `faultwright list` shows those loaded")
    if name is None and len(able) > 1:
        raise FaultwrightError(f"several verticals write scaffolds. Give --vertical one of: {listing(able)}")
    if name is not None and name not in able:
        raise UnknownName("vertical", name, able, "that writes scaffolds")
    return able[name or next(iter(able))]


def refuse_unless_clean(text: str, out: Path | None, catalog: Catalog) -> None:
    folder = (out.parent if out else Path()).resolve()
    document = Document.of(text.encode(), str(out or "scaffold"))

    def find(name: str) -> Path:
        # Normalise the path: the folder of `out` may not exist yet, and `..` cannot be followed through it.
        return Path(os.path.normpath(folder / name)) if out else folder / name

    remarks = lint(document, catalog, lambda: compile_plan(document, catalog, find))
    if found := [line for each in remarks if each.fails(strict=True) for line in each.lines()]:
        raise WithDetails("nothing was written, because `lint` would reject it:", *found)


def ask_referee(referee: Referee[Any], mode: str, endpoint: Endpoint, configs: Sequence[Path]) -> Report:
    """Have the referee take one capture of the endpoint and judge it."""
    with tempfile.TemporaryDirectory(prefix="faultwright-") as name:
        folder = Path(name)
        capture, reports = folder / "capture.json", folder / "report"
        reports.mkdir()
        environment = {**environment_for(referee), "TMPDIR": name}
        arguments = referee.capture(endpoint, capture)
        taken = _call(
            referee,
            arguments,
            {**environment, **endpoint.secrets},
            referee.capture_timeout,
            endpoint.secrets.values(),
        )
        if taken.exit_code:
            said = (taken.stderr.strip() or taken.stdout.strip()).rpartition("\n")[2][:300]
            raise Refusal(
                f"{referee.name} took no complete capture (exit {taken.exit_code}), so no run could "
                "have a healthy phase" + (said and f". It said: {said}")
            )
        if referee.capture_on_stdout:
            capture.write_text(taken.stdout, encoding="utf-8")
        case = Case(mode, referee.options(), tuple(map(str, configs)), (capture,), reports)
        outputs = [_call(referee, each, environment, referee.judge_timeout) for each in referee.judge(case)]
        return referee.read(case, outputs)


def _call(
    referee: Referee[Any],
    arguments: Arguments,
    environment: dict[str, str],
    timeout: float,
    secrets: Iterable[str] = (),
) -> Output:
    if (program := locate(referee)) is None:
        hint = referee.install_hint and f". Install it with: {referee.install_hint}"
        raise Refusal(f"the referee {referee.executable!r} is neither on PATH nor beside Python{hint}")
    with closing(ChildCleanup()) as child_cleanup:
        command = Command([str(program), *arguments], Path.cwd(), environment, timeout)
        try:
            return run_contained(command, Redactor(secrets), child_cleanup, threading.Event())
        except Unfinished as problem:
            raise Refusal(f"{referee.name} {problem}") from None
