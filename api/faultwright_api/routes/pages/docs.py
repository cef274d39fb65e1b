"""`/docs`: the API's documentation, in the copy of Swagger UI that `fastapi-swagger` packages."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from faultwright.errors import NotFound
from faultwright_api.routes.pages.replies import file_reply, reply

# Swagger UI's stylesheet holds its icons as `data:` addresses.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'"
)
_OURS = ("faultwright_api", "static/docs")
_VIEWER = ("fastapi_swagger", "resources")
_FILES = {
    **dict.fromkeys(("docs.css", "docs.js", "accessibility.js"), _OURS),
    **dict.fromkeys(("swagger-ui.css", "swagger-ui-bundle.js"), _VIEWER),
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
def docs_file(request: Request, name: str) -> Response:
    if name not in _FILES:
        raise NotFound("the API's documentation has no such file")
    return file_reply(request, name, _read(_FILES[name], name))


def _read(folder: tuple[str, str], name: str) -> bytes:
    package, path = folder
    return files(package).joinpath(path, name).read_bytes()
