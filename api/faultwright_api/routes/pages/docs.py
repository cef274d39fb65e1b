"""`/docs`: the API's documentation, in the copy of Swagger UI that `fastapi-swagger` packages."""

import hashlib
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.responses import RedirectResponse

from faultwright.errors import NotFound
from faultwright_api.routes.pages.replies import reply

# Swagger UI's stylesheet holds its icons as `data:` addresses.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'"
)
_OURS = ("faultwright_api", "static/docs")
_VIEWER = ("fastapi_swagger", "resources")
_FILES = {
    "docs.css": (_OURS, "text/css"),
    "docs.js": (_OURS, "text/javascript"),
    "accessibility.js": (_OURS, "text/javascript"),
    "swagger-ui.css": (_VIEWER, "text/css"),
    "swagger-ui-bundle.js": (_VIEWER, "text/javascript"),
}

router = APIRouter(prefix="/docs", include_in_schema=False)


@router.get("")
def docs_page() -> Response:
    return reply(_read(_OURS, "index.html"), "text/html", _POLICY)


@router.get("/")
def docs_folder() -> Response:
    # The address is relative, so that it keeps the path under which a proxy serves us.
    return RedirectResponse("../docs")


@router.get("/{name}")
def docs_file(name: str, if_none_match: Annotated[str, Header()] = "") -> Response:
    """A browser keeps the file, and asks each time whether an upgrade has changed it."""
    if name not in _FILES:
        raise NotFound("the API's documentation has no such file")
    folder, media_type = _FILES[name]
    body = _read(folder, name)
    caching = {"cache-control": "no-cache", "etag": f'"{hashlib.sha256(body).hexdigest()}"'}
    if caching["etag"] in if_none_match:
        return Response(status_code=304, headers=caching)
    response = reply(body, media_type)
    response.headers.update(caching)
    return response


def _read(folder: tuple[str, str], name: str) -> bytes:
    package, path = folder
    return files(package).joinpath(path, name).read_bytes()
