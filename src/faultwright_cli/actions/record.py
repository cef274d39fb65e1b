"""Has a vertical record live equipment, and writes the mockup so that it appears whole or not at all."""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from faultwright.errors import FaultwrightError, PluginError
from faultwright.plugins.authoring import Target
from faultwright.plugins.recording import Recording, RecordRequest
from faultwright.scenario.named_files import MAX_FILES
from faultwright_cli.output import terminal

_INCOMPLETE = "incomplete"
_SECONDS_BETWEEN_LINES = 5


def record_into(out: Path, recorder: Callable[[RecordRequest], Recording], target: Target) -> int:
    """Returns the exit code."""
    with _empty_folder(out):
        try:
            with _progress() as progress:
                recording = recorder(RecordRequest(target, progress))
        except KeyboardInterrupt:
            raise FaultwrightError("interrupted. Nothing was written") from None
        below = "" if recording.complete else f"{_INCOMPLETE}/"
        write_whole(out, {below + name: content for name, content in recording.files.items()})
    terminal.out(*recording.summary)
    if len(recording.files) > MAX_FILES:
        terminal.out(
            f"A scenario carries at most {MAX_FILES} files. Remove the folders that no monitor reads"
        )
    flag = f"--mockup {shlex.quote(str(out / below))}"
    if recording.complete:
        terminal.out(f"wrote {out}. Look through it before you share it, and use it with {flag}")
        return 0
    terminal.err(
        f"faultwright: the recording lacks parts, so {out} is not a mockup. Record again or, "
        f"if you can do without them, use what was read with {flag}"
    )
    return 2


def write_whole(out: Path, files: Mapping[str, bytes]) -> None:
    """The files are made in a hidden folder inside `out`, and then moved up."""
    paths = [PurePosixPath(name) for name in files]
    if strays := [path for path in paths if path.is_absolute() or ".." in path.parts]:
        raise PluginError(f"the vertical's recording has a file outside its folder: {strays[0]}")
    _refuse_unless_empty(out)
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as staging:
            for path, content in zip(paths, files.values(), strict=True):
                (file := Path(staging, path)).parent.mkdir(parents=True, exist_ok=True)
                with file.open("xb") as stream:
                    stream.write(content)
            for name in dict.fromkeys(path.parts[0] for path in paths):
                Path(staging, name).rename(out / name)
    except OSError as error:
        raise FaultwrightError(f"{out}: the recording was not written: {error.strerror}") from error


def _refuse_unless_empty(out: Path) -> None:
    if not out.is_dir() or any(out.iterdir()):
        raise FaultwrightError(
            f"{out} is not an empty folder, and nothing is ever overwritten. Remove it, or name another"
        )


@contextmanager
def _empty_folder(out: Path) -> Iterator[None]:
    """Shows that `out` can be written before the equipment is asked. A failure leaves no new folder."""
    new = [folder for folder in (out, *out.parents) if not os.path.lexists(folder)]
    try:
        if new:
            out.mkdir(parents=True, exist_ok=True)
        _refuse_unless_empty(out)
        if not os.access(out, os.W_OK | os.X_OK):
            raise FaultwrightError(f"{out}: you may not write to this folder")
        yield
    finally:
        for folder in new:
            with suppress(OSError):  # It holds the recording.
                folder.rmdir()


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """A live line on a terminal, and a plain one now and then in a pipe."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("connecting") as status:
            yield lambda line: status.update(Text(line))
        return
    due = time.monotonic()

    def say(line: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            terminal.err(line)

    yield say
