"""Reads an image's URL as it will be sent, and says whether it lies under another."""

import re
import unicodedata
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote

from faultwright.wording import clip

if TYPE_CHECKING:
    import httpx

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(rb"[\w.-]+|[0-9A-Fa-f:.]+")
_MOST_DECODINGS = 4


@dataclass(frozen=True)
class ImageUrl:
    sent: "httpx.URL"
    """Send this very object: another parser may read the same text as another place."""

    @classmethod
    def parse(cls, text: str, base: Self | None = None) -> Self:
        """`text` may be relative to `base`. The `ValueError` says what is wrong, and quotes none of it."""
        import httpx

        if "\\" in text:
            raise ValueError("it has a backslash")
        try:
            url = (base.sent.join(text) if base else httpx.URL(text)).copy_with(fragment=None)
            has_host = bool(url.host and _HOST.fullmatch(url.raw_host))
        except (httpx.InvalidURL, ValueError):
            raise ValueError("it is not a well-formed URL") from None
        if url.scheme not in _PORTS:
            raise ValueError("it does not start with https:// or http://")
        if url.userinfo:
            raise ValueError("it has a user or a password")
        if not has_host or not (url.port is None or 0 < url.port < 2**16):
            raise ValueError("its host or its port is not valid")
        parsed = cls(url)
        _check_path(parsed._path)
        return parsed

    @property
    def origin(self) -> tuple[str, bytes, int]:
        return self.sent.scheme, self.sent.raw_host.lower(), self.sent.port or _PORTS[self.sent.scheme]

    @property
    def segments(self) -> list[str]:
        """Decoded after they are split, so `%2F` separates nothing."""
        return [unquote(each) for each in self._path.removesuffix("/").split("/")[1:]]

    @property
    def _path(self) -> str:
        return self.sent.raw_path.partition(b"?")[0].decode("ascii")

    def is_under(self, other: Self) -> bool:
        return self.origin == other.origin and self.segments[: len(other.segments)] == other.segments

    def __str__(self) -> str:
        """Without the query, which may be a credential."""
        return clip(f"{self.sent.scheme}://{self.sent.netloc.decode('ascii')}{self._path}", 300)


def _check_path(path: str) -> None:
    """The parser has resolved each plain `..`. Refuse what a server or a proxy might still read as one."""
    for _ in range(_MOST_DECODINGS):
        try:
            decoded = unicodedata.normalize("NFKC", unquote(path, errors="strict"))
        except UnicodeError:
            raise ValueError("its path is not UTF-8") from None
        if re.search(r"[\x00-\x1f\x7f]", decoded):
            raise ValueError("its path has a control character")
        if any(re.fullmatch(r" *\.\.[. ]*", part) for part in re.split(r"[/\\;?#]", decoded)):
            raise ValueError("its path has a disguised '..'")
        if decoded == path:
            return
        path = decoded
    raise ValueError("its path is percent-encoded too many times over")
