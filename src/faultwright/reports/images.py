"""What every report says of an image. A run that never got its image is not put down to that build."""

from collections.abc import Callable, Sequence

from faultwright.grading.images import SHORT_DIGEST, common_image, tested_image
from faultwright.records.events import RunImage
from faultwright.records.run import RunSummary
from faultwright.records.suite import SuiteSummary
from faultwright.wording import clip, count, listing

Quote = Callable[[str], str]
"""Makes users' text safe to show."""


def _clipped(text: str) -> str:
    return clip(text, 200)


def of_run(run: RunSummary, quote: Quote = _clipped) -> str | None:
    if not (image := run.image):
        return None
    if image.installed is None:
        how = "not tested" if run.outcome else "not tested yet"
    elif run.rejudges:
        how = "on the rig when the captures were taken"
    else:
        how = "installed by this run" if image.installed else "already on the rig"
    return _line(image, how, [image.version], quote)


def left_unfit(run: RunSummary) -> str | None:
    """What a failed cleanup means for a run that never got its image, and so had no fault to take back."""
    if run.image and not tested_image(run):
        return "No fault was injected, but the rig may not hold a working image."
    return None


def of_runs(runs: Sequence[RunSummary], quote: Quote = _clipped) -> str | None:
    """None unless all of them named the same image."""
    if len(runs) == 1:
        return of_run(runs[0], quote)
    if not (image := common_image(run.image for run in runs)):
        return None
    held = [*filter(None, map(tested_image, runs))]
    installs = sum(bool(each.installed) for each in held)
    parts = [f"installed by {count(installs, 'run')}" if installs else "already installed"] if held else []
    if missed := sum(bool(run.outcome) and not tested_image(run) for run in runs):
        parts.append(f"not tested by {missed} of {count(len(runs), 'run')}")
    return _line(image, ", ".join(parts) or "not tested yet", [each.version for each in held], quote)


def of_suite(suite: SuiteSummary, quote: Quote = _clipped) -> str | None:
    """For a finished suite whose runs are not at hand."""
    if not (image := suite.image):
        return None
    how = {None: "not tested by every run", True: "installed by this suite", False: "already installed"}
    return _line(image, how[image.installed], [image.version], quote)


def in_a_cell(run: RunSummary) -> str:
    """For a table whose runs have different images."""
    if not run.image:
        return ""
    untested = run.outcome and not tested_image(run)
    return clip(run.image.name, 40) + (" (not tested)" if untested else "")


def _line(image: RunImage, how: str, versions: Sequence[str | None], quote: Quote) -> str:
    digest = f"sha256 {image.sha256[:SHORT_DIGEST]}"
    name = f"build {quote(image.build)} ({digest})" if image.build else f"image with {digest}"
    reported = listing(map(quote, dict.fromkeys(filter(None, versions))), 3)
    return f"{name}: {how}" + (f", version {reported}" if reported else "")
