"""The HTML report: a single file, with no scripts and no external resources."""

import base64
import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from faultwright import __version__
from faultwright.records.run import Run
from faultwright.reports import endings, images
from faultwright.reports.contents import Contents, ReportedSuite, earlier_try, in_words
from faultwright.reports.html import excerpts, outputs
from faultwright.reports.html.heat_map import cell_of, heat_map, tone_of
from faultwright.reports.html.outputs import Printed
from faultwright.reports.html.plots import plots
from faultwright.reports.html.timeline import timeline
from faultwright.reports.scorecard import counts, overview
from faultwright.syntax.fields import show_duration
from faultwright.syntax.plain_text import without_controls
from faultwright.wording import capitalised, clip, count, listing

if TYPE_CHECKING:
    from jinja2 import Environment

_LONGEST_TEXT = 2000
_MOST_IN_FULL = 200
_ENOUGH_IN_FULL = 4_000_000
"""After this many characters of runs in full, the others only have their row in a table."""


def render(
    runs: Sequence[Run],
    printed: Mapping[str, Sequence[Printed]] | None = None,
    suites: Sequence[ReportedSuite] = (),
) -> bytes:
    """The size is bounded for each run, however many captures, phases or cases it has.

    `printed` comes from `printed_by_referee` or `printed_for`. `suites` are those that the runs belong to.
    """
    from markupsafe import Markup

    contents, templates = Contents(runs, suites), _templates()
    articles, size = {}, 0
    for row in contents.rows[:_MOST_IN_FULL]:
        level = 2 if suites or len(runs) > 1 else 1
        text = templates.get_template("run.html").render(row=row, level=level, printed=printed or {})
        articles[row.number] = Markup(text)
        if (size := size + len(text)) > _ENOUGH_IN_FULL:
            break
    return templates.get_template("report.html").render(contents=contents, articles=articles).encode()


def printed_for(runs: Sequence[Run], evidence: Callable[[str, str], bytes]) -> dict[str, list[Printed]]:
    """What the referees printed, for those of the runs that a report can show in full."""
    printed: dict[str, list[Printed]] = {}
    for row in Contents(runs).rows[:_MOST_IN_FULL]:
        printed |= outputs.printed_by_referee(row.run, evidence)
    return printed


@cache
def stylesheet() -> str:
    return files(__name__).joinpath("templates/report.css").read_text(encoding="utf-8")


def style_source() -> str:
    """What a Content-Security-Policy must list for the report's one `<style>`."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(stylesheet().encode()).digest()).decode()}'"


def policy() -> str:
    return f"default-src 'none'; style-src {style_source()}; base-uri 'none'; form-action 'none'"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    def showable(value: object) -> object:
        if isinstance(value, str) and not isinstance(value, Markup):
            return without_controls(clip(value, _LONGEST_TEXT))
        return value

    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        finalize=showable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clip=clip, counted=count, listing=listing, duration=show_duration)
    environment.filters.update(utc=excerpts.utc, capitalised=capitalised)
    environment.globals.update(excerpts=excerpts, heat_map=heat_map, plots=plots, timeline=timeline)
    environment.globals.update(overview=overview, counts=counts, cell_of=cell_of, tone_of=tone_of)
    environment.globals.update(earlier_try=earlier_try, in_words=in_words, outputs=outputs, images=images)
    environment.globals.update(endings=endings)
    environment.globals.update(stylesheet=Markup(stylesheet()), policy=policy(), version=__version__)
    return environment
