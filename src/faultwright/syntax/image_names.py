"""The URL and the digest that name an image. No message repeats a URL, since it may hold a signature."""

import re
from urllib.parse import urlsplit

from faultwright.wording import clip

_DIGEST_LENGTH = 64
_OTHER_DIGESTS = {32: "an MD5 digest", 40: "a SHA-1 digest or a commit", 128: "a SHA-512 digest"}


def checked_digest(pasted: str) -> str:
    """In lower case, without `sha256:` and the blanks around it. Raises `ValueError`."""
    digest = pasted.strip().lower().removeprefix("sha256:").strip()
    first, *others = digest.split() or [""]
    if not digest:
        raise ValueError("it cannot be empty")
    if others and len(first) == _DIGEST_LENGTH:
        raise ValueError("give the digest alone, without the file's name that sha256sum prints after it")
    if re.fullmatch(r"[a-z0-9+/]{43}=", digest):
        raise ValueError("this looks like base64. Give the digest in hexadecimal, as sha256sum prints it")
    if wrong := re.search(r"[^0-9a-f]", digest):
        raise ValueError(f"{wrong[0]!r} is not a hexadecimal digit. Give the digest as sha256sum prints it")
    if len(digest) != _DIGEST_LENGTH:
        guess = f". It may be {other}" if (other := _OTHER_DIGESTS.get(len(digest))) else ""
        raise ValueError(f"a SHA-256 digest has {_DIGEST_LENGTH} digits, and this has {len(digest)}{guess}")
    return digest


def checked_url(pasted: str) -> str:
    """An http, https or file URL, without the blanks around it. Raises `ValueError`."""
    if not (url := pasted.strip()):
        raise ValueError("it cannot be empty")
    if not url.isprintable() or " " in url:
        raise ValueError("it holds a blank or a control character. Write a space as %20")
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise ValueError("its host or port cannot be read. Write it like https://HOST/PATH") from None
    if "@" in parts.netloc:
        raise ValueError("it must not hold a user or a password, which everyone who reads the run would see")
    if parts.scheme == "file":
        if parts.netloc or not parts.path.startswith("/") or url != without_query(url):
            raise ValueError("write a file's URL like file:///PATH")
    elif parts.scheme not in ("http", "https"):
        given = f", and not {clip(parts.scheme, 20)}:" if parts.scheme else ""
        raise ValueError(f"it must start with https:// or http://{given}")
    elif not parts.hostname:
        raise ValueError("it names no host. Write it like https://HOST/PATH")
    return url


def is_file(url: str) -> bool:
    return url.lower().startswith("file:")


def without_query(url: str) -> str:
    """The part that may be shown."""
    return re.split(r"[?#]", url, maxsplit=1)[0]
