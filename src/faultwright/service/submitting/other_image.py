"""A rerun with another image. It must not pass on the strength of runs that tested the earlier one."""

from collections.abc import Sequence

from sqlalchemy import Connection

from faultwright.errors import Conflict, NotFound
from faultwright.records.requests import ImageRequest
from faultwright.store import runs, suites
from faultwright.store.runs import RunRow
from faultwright.store.suites import SuiteRow
from faultwright.wording import count


def lacking(rows: Sequence[RunRow], image: ImageRequest) -> list[RunRow]:
    """The runs that named another image, or none. A new URL for the same digest is the same image."""
    return [row for row in rows if (row.image or {}).get("sha256") != image.sha256]


def check_no_pass_is_kept(
    connection: Connection, suite: SuiteRow, repeated: int, image: ImageRequest
) -> None:
    """`repeated` is how many runs the rerun has. `suite` may itself be a rerun that left passes out."""
    kept, whole = 0, suite
    while True:
        rows = runs.of_suite(connection, suite.id)
        if len(rows) > repeated:
            kept += len(lacking([row for row in rows if row.outcome == "passed"], image))
            repeated, whole = len(rows), suite
        if not suite.reruns:
            break
        try:
            suite = suites.find(connection, suite.reruns)
        except NotFound:
            raise Conflict(
                f"suite {suite.id} may have only some of the runs of suite {suite.reruns}, which is no "
                "longer stored. Submit the scenarios anew with this image"
            ) from None
    if kept:
        raise Conflict(
            f"this rerun would leave out {count(kept, 'run')} that passed without this image, so it could "
            f"not show that the image is good. Rerun all of suite {whole.id} with it, without --failed"
        )
