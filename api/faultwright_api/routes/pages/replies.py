"""The headers that every page and its files are sent with."""

from fastapi import Response


def reply(body: bytes, media_type: str, policy: str = "default-src 'none'") -> Response:
    headers = {
        "content-security-policy": f"{policy}; frame-ancestors 'none'",
        "x-content-type-options": "nosniff",
        "referrer-policy": "no-referrer",
        "cache-control": "no-store",
    }
    return Response(body, headers=headers, media_type=media_type)
