"""Webhook URLs that are credentials: whoever has one can post to a chat channel or start a workflow."""

import re
from fnmatch import fnmatchcase

from faultwright.wording import clip

_SLACK = ("hooks.slack.com", "hooks.slack-gov.com")
_MICROSOFT = ("*.logic.azure.*", "*.api.powerplatform.com", "*.webhook.office.com")
# `urlsplit` raises for some mistyped URLs, and those must be masked too.
_PARTS = re.compile(r"\s*(?P<scheme>[^/?#@]*://)?(?:[^/?#]*@)?(?P<host>[^/?#\s]*)(?P<rest>.*)", re.DOTALL)
MASK = "/***"


def _parts(url: str) -> re.Match[str]:
    found = _PARTS.match(url)
    assert found
    return found


def _is_at(url: str, hosts: tuple[str, ...]) -> bool:
    host = _parts(url)["host"].partition(":")[0].rstrip(".").lower()
    return any(fnmatchcase(host, each) for each in hosts)


def is_slack_channel(url: str) -> bool:
    """Whether it takes only Slack's own body. The URL of a Slack workflow has another path, and takes any."""
    return _is_at(url, _SLACK) and _parts(url)["rest"].startswith("/services/")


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
    """For a URL that may have been stored whole: a `callback_url`, or one from an earlier release."""
    return masked(url) if is_secret(url) else url
