"""The console's files. They hold no data, so they need no token: the scripts ask the API like any client."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from fastapi import APIRouter, Request, Response

from faultwright.errors import NotFound
from faultwright.reports import html
from faultwright.system.evidence import digest_of
from faultwright_api.routes.pages.replies import file_reply, reply

router = APIRouter(include_in_schema=False)


@router.get("/")
def console_page() -> Response:
    # A report's style is checked when the script parses it, though the page has that style already.
    policy = (
        f"default-src 'none'; script-src 'self'; style-src 'self' {html.style_source()}; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'self'"
    )
    page = _files()["index.html"].replace(b'"static/', f'"static/{_version()}/'.encode())
    return reply(page, "text/html", policy)


@router.get("/static/{version}/{name:path}")
async def console_file(request: Request, version: str, name: str) -> Response:
    if name not in _files() or name == "index.html":
        raise NotFound("the console has no such file")
    response = file_reply(request, name, _files()[name])
    # During an upgrade, the page may have come from a replica that has other files.
    if version == _version():
        response.headers["cache-control"] = "max-age=31536000, immutable"
    return response


@cache
def _version() -> str:
    """It is in each file's address, so that moving to another view asks for none of them again."""
    return digest_of(repr(sorted(_files().items())).encode())[:12]


@cache
def _files() -> dict[str, bytes]:
    found = dict(_read(files("faultwright_api").joinpath("static", "console")))
    return found | {"console.css": html.stylesheet().encode() + found["console.css"]}


def _read(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _read(entry, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry.read_bytes()
