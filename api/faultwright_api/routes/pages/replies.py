"""The headers that every page and its files are sent with."""

from fastapi import Request, Response

from faultwright.system.evidence import digest_of

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def reply(body: bytes, media_type: str, policy: str = "default-src 'none'") -> Response:
    headers = {
        "content-security-policy": f"{policy}; frame-ancestors 'none'",
        "x-content-type-options": "nosniff",
        "referrer-policy": "no-referrer",
        "cache-control": "no-store",
    }
    return Response(body, headers=headers, media_type=media_type)


def file_reply(request: Request, name: str, body: bytes) -> Response:
    """A browser keeps the file, and asks each time whether an upgrade has changed it."""
    caching = {"cache-control": "no-cache", "etag": f'"{digest_of(body)}"'}
    if caching["etag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=caching)
    response = reply(body, _MEDIA_TYPES[name.rpartition(".")[2]])
    response.headers.update(caching)
    return response
