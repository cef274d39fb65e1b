"""Turns `--image`, `--sha256` and `--build` into the image of a request."""

import hashlib
import os
import re
import stat
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from faultwright.errors import FaultwrightError
from faultwright.records.requests import ImageRequest
from faultwright.syntax.image_names import checked_url, is_file, without_query
from faultwright.wording import clip
from faultwright_cli.options import from_flags


def image_of(image: str | None, sha256: str | None, build: str | None, *, local: bool) -> ImageRequest | None:
    """Only a `local` command may name a file. Its digest is computed unless it is given."""
    for flag, value in (("--image", image), ("--sha256", sha256), ("--build", build)):
        if value is not None and not value.strip():
            raise FaultwrightError(f"{flag} is empty. If it comes from a variable, check that that is set")
        if value is not None and image is None:
            raise FaultwrightError(f"{flag} describes an image. Give --image too")
    if image is None:
        return None
    if file := _file_named(image):
        if not local:
            raise FaultwrightError(
                "--image: a service's lab hosts cannot read a file of this machine. Upload it, and give "
                "its http or https URL"
            )
        image, sha256 = _read(file, sha256)
    elif sha256 is None:
        raise FaultwrightError("--image with a URL needs --sha256, so that the lab host can verify it")
    return from_flags(ImageRequest, {"url": "image"}, url=image, sha256=sha256, build=build)


def _file_named(image: str) -> Path | None:
    if not re.match(r"\s*(\w[\w+.-]*://|(?i:https?|file):)", image):
        return Path(image)
    try:
        url = checked_url(image)
    except ValueError as error:
        raise FaultwrightError(f"--image: {error}") from None
    return Path(os.fsdecode(unquote_to_bytes(urlsplit(url).path))) if is_file(url) else None


def _read(file: Path, sha256: str | None) -> tuple[str, str]:
    """The URL is that of a link's target, which a `resume` still finds after the link has moved on."""
    place = f"--image {clip(without_query(str(file)), 300)!r}"
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FaultwrightError(f"{place}: it is not a regular file")
        if not status.st_size:
            raise FaultwrightError(f"{place}: the file is empty")
        with file.open("rb") as opened:
            return file.resolve().as_uri(), sha256 or hashlib.file_digest(opened, "sha256").hexdigest()
    except FileNotFoundError:
        raise FaultwrightError(f"{place}: there is no such file. A URL starts with https://") from None
    except (OSError, ValueError) as error:
        raise FaultwrightError(f"{place}: {getattr(error, 'strerror', error)}") from None
