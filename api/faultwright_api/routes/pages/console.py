"""The console's files."""

from functools import cache
from importlib.resources import files

from fastapi import APIRouter, Response

from faultwright.errors import NotFound
from faultwright.reports import html
from faultwright_api.routes.pages.replies import reply

router = APIRouter(include_in_schema=False)


@router.get("/")
def status_page() -> Response:
    # The script shows a report inside this page, so the policy must allow the report's style too.
    policy = (
        f"default-src 'none'; script-src 'self'; style-src 'self' {html.style_source()}; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    return reply(_static("index.html"), "text/html", policy)


@router.get("/static/status.css")
def status_style() -> Response:
    return reply(html.stylesheet().encode() + _static("status.css"), "text/css")


@router.get("/static/{name}.js")
def status_script(name: str) -> Response:
    if name not in ("status", "views", "dom"):
        raise NotFound("the status page has no such script")
    return reply(_static(f"{name}.js"), "text/javascript")


@cache
def _static(name: str) -> bytes:
    return files("faultwright_api").joinpath("static", name).read_bytes()
