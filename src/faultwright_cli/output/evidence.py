"""Lists a run's evidence, and saves it into a folder."""

import json
import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.protocol.service import RunService
from faultwright.records.run import Run
from faultwright.scenario.bundle import check_names
from faultwright.system.evidence import verified
from faultwright.wording import count, listing
from faultwright_cli.output import terminal


def chosen(run: Run, patterns: Sequence[str]) -> dict[str, str]:
    """The files that match, or are in a folder that does. A pattern that matches none is refused."""
    names = set() if patterns else set(run.evidence)
    for pattern in patterns:
        globs = (pattern, f"{pattern.rstrip('/')}/*")
        found = [name for name in run.evidence if name == pattern or any(fnmatchcase(name, g) for g in globs)]
        if not found:
            tops = dict.fromkeys("".join(name.partition("/")[:2]) for name in run.evidence)
            raise FaultwrightError(
                f"run {run.id} has no evidence {pattern!r}. It has: {listing(tops) or 'none'}"
            )
        names.update(found)
    return {name: digest for name, digest in run.evidence.items() if name in names}


def list_files(files: Mapping[str, str], *, as_json: bool) -> None:
    """As `sha256sum` prints them, so that it can check a saved copy."""
    for name, digest in files.items():
        terminal.out(json.dumps({"name": name, "digest": digest}) if as_json else f"{digest}  {name}")


def save(service: RunService, run: str, files: Mapping[str, str], folder: Path) -> None:
    """Saves all that it can, and then raises `FaultwrightError` if that was not all."""
    problems: list[str] = []
    for position, (name, digest) in enumerate(files.items(), 1):
        try:
            _write(folder, name, verified(digest, service.evidence(run, digest)))
        except (FaultwrightError, OSError) as error:
            problems.append(f"{folder / name} was not written: {getattr(error, 'strerror', None) or error}")
            if isinstance(error, Unavailable):  # Each further file would be waited for too.
                problems += list(files)[position:]
                break
    if problems:
        more = f". Nor {count(len(problems) - 1, 'more file')}" if problems[1:] else ""
        raise FaultwrightError(problems[0] + more)


def _write(folder: Path, name: str, data: bytes) -> None:
    """The name comes from a lab host. No part of a file is left, because it could pass for the whole."""
    check_names([name])
    path = folder / name
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise FaultwrightError("a symbolic link there leads out of the folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("wb")
    try:
        with file:
            file.write(data)
    except OSError:
        path.unlink(missing_ok=True)
        raise
