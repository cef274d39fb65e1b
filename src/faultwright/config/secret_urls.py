"""Webhook URLs that are credentials: whoever has one can post to a chat channel or start a workflow."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from faultwright.errors import FaultwrightError
from faultwright.wording import clip

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher

_SLACK = ("hooks.slack.com", "hooks.slack-gov.com")
_MICROSOFT = ("*.logic.azure.*", "*.api.powerplatform.com", "*.webhook.office.com")
# `urlsplit` raises for some mistyped URLs, and those must be masked too.
_PARTS = re.compile(r"\s*(?P<scheme>[^/?#@]*://)?(?:[^/?#]*@)?(?P<host>[^/?#\s]*)(?P<rest>.*)", re.DOTALL)
MASK = "/***"
_SEALED = re.compile(re.escape(MASK) + r"#((?:[\w-]{4})+(?:[\w-]{3}=|[\w-]{2}==)?)", re.ASCII)


def _parts(url: str) -> re.Match[str]:
    found = _PARTS.match(url)
    assert found
    return found


def _is_at(url: str, hosts: tuple[str, ...]) -> bool:
    host = _parts(url)["host"].partition(":")[0].rstrip(".").lower()
    return any(fnmatchcase(host, each) for each in hosts)


def default_format(url: str) -> str:
    """A Slack channel takes only Slack's own body. A Slack workflow has another path, and takes any."""
    return "slack" if _is_at(url, _SLACK) and _parts(url)["rest"].startswith("/services/") else "standard"


def is_microsoft(url: str) -> bool:
    return _is_at(url, _MICROSOFT)


def is_secret(url: str) -> bool:
    """Whether its host is known to put the credential into the URL."""
    return _is_at(url, _SLACK + _MICROSOFT)


def masked(url: str) -> str:
    """Only its scheme, host and port."""
    parts = _parts(url)
    return clip((parts["scheme"] or "") + parts["host"], 300) + (MASK if parts["rest"] else "")


def shown(url: str) -> str:
    """For a `callback_url`, or a subscription's that an earlier release stored whole."""
    return masked(url) if is_secret(url) else url


def sealed(url: str, cipher: "Cipher | None") -> str:
    """A `callback_url` as it is stored: a credential becomes its mask, with the encrypted URL as a fragment.

    That is still a URL on the same server, so it can be checked against the allowlist without the key.
    """
    if not (cipher and is_secret(url) and _parts(url)["rest"]) or _ciphertext(url):
        return url
    return f"{masked(url)}#{urlsafe_b64encode(cipher.seal(url.encode())).decode()}"


def unsealed(url: str, cipher: "Cipher | None") -> str:
    if not (ciphertext := _ciphertext(url)):
        return url
    if not cipher:
        raise FaultwrightError("FAULTWRIGHT_SECRET_KEY is not set")
    return cipher.open(ciphertext).decode()


def _ciphertext(url: str) -> bytes | None:
    found = is_secret(url) and _SEALED.fullmatch(_parts(url)["rest"])
    return urlsafe_b64decode(found[1]) if found else None
