"""Which image a result belongs to."""

from collections.abc import Iterable

from faultwright.records.events import RunImage
from faultwright.records.run import RunSummary
from faultwright.records.wire import updated

SHORT_DIGEST = 12


def tested_image(run: RunSummary) -> RunImage | None:
    """None unless the rig is known to have held it. Only then does the run's result say anything of it."""
    return run.image if run.image and run.image.installed is not None else None


def tested_digest(run: RunSummary) -> str | None:
    return image.sha256 if (image := tested_image(run)) else None


def common_image(images: Iterable[RunImage | None]) -> RunImage | None:
    """The image of several runs, if all of them named the same digest and build.

    It is `installed` if any of them installed it, but that is None unless all of them got it. Its `version`
    is the one on which their rigs agree.
    """
    every = list(images)
    named = [each for each in every if each]
    if len(named) < len(every) or len({(each.sha256, each.build) for each in named}) != 1:
        return None
    installs, versions = {each.installed for each in named}, {each.version for each in named} - {None}
    return updated(
        named[0],
        installed=None if None in installs else True in installs,
        version=versions.pop() if len(versions) == 1 else None,
    )


def short_name(image: RunImage) -> str:
    """With the start of the digest, since two images may have been given one build id."""
    digest = image.sha256[:SHORT_DIGEST]
    return f"{image.build} ({digest})" if image.build else digest
