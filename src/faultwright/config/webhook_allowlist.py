"""Where webhooks may go: `FAULTWRIGHT_WEBHOOK_ALLOW`, a list of networks, addresses and host names."""

import re
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self
from urllib.parse import urlsplit

from faultwright.config import secret_urls
from faultwright.errors import FaultwrightError, Refusal
from faultwright.system.shared_calls import Call, SharedCalls

LOOPBACK = "127.0.0.0/8,::1"
_NAME = re.compile(r"(\*\.)?[a-z0-9_]([a-z0-9_.-]*[a-z0-9_])?")
_SETTING = "FAULTWRIGHT_WEBHOOK_ALLOW"
_CHECK_SECONDS = 2
"""A slow name would otherwise keep a thread of the API for each request that has it."""


def _resolve(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


@dataclass(frozen=True)
class WebhookAllowlist:
    """A listed name may resolve to any public address. A private address must be listed itself."""

    networks: tuple[IPv4Network | IPv6Network, ...] = ()
    names: tuple[str, ...] = ()
    resolve: Callable[[str, int], list[str]] = _resolve
    _lookups: SharedCalls[list[str]] = field(default_factory=SharedCalls, init=False, compare=False)

    @classmethod
    def of(cls, allowed: str) -> Self:
        networks, names = [], []
        for entry in allowed.lower().replace(",", " ").split():
            try:
                networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                if entry == "localhost":
                    networks += map(ip_network, LOOPBACK.split(","))
                elif _NAME.fullmatch(entry):
                    names.append(entry)
                else:
                    raise FaultwrightError(
                        f"{_SETTING}: {entry!r} is not a host name, an address or a network. "
                        "Write it like ci.example.com, *.example.com or 10.0.0.0/8, with no scheme or port"
                    ) from None
        return cls(tuple(networks), tuple(names))

    def check(self, url: str) -> None:
        """Raise for a URL that a delivery would refuse. A listed name that does not resolve yet passes."""
        named, lookup = self._named(_host_and_port(url)[0]), self.lookup(url)
        try:
            if named:
                lookup.result_within(_CHECK_SECONDS)
            else:
                lookup.result()
        except OSError as error:
            if not named:
                raise Refusal(
                    f"the webhook's host cannot be resolved ({error}), and is not in {_SETTING}"
                ) from None

    def lookup(self, url: str) -> Call[list[str]]:
        """`addresses`, in the background. Callers that ask about the same server at once share one lookup."""
        return self._lookups.join(_host_and_port(url), lambda: self.addresses(url))

    def addresses(self, url: str) -> list[str]:
        """The allowed addresses of this URL. Connect to one of these: the name could resolve differently."""
        host, port = _host_and_port(url)
        try:
            found = [str(ip_address(host))]
        except ValueError:
            found = self._look_up(host, port)
        if allowed := [each for each in found if self._allows(host, ip_address(each))]:
            return allowed
        where = host if found == [host] else f"{host} at {', '.join(found)}"
        raise Refusal(
            f"webhooks may not go to {where}. The service's operator can add the address to {_SETTING}"
        )

    def _look_up(self, host: str, port: int) -> list[str]:
        """Resolve the name, unless no answer could be allowed: a lookup leaks the name to its DNS server."""
        local = host.rstrip(".") == "localhost"
        if not (self._named(host) or any(local or not each.is_loopback for each in self.networks)):
            raise Refusal(f"webhooks may not go to {host}. The service's operator can add it to {_SETTING}")
        return list(dict.fromkeys(self.resolve(host, port)))

    def _named(self, host: str) -> bool:
        return any(fnmatchcase(host.rstrip("."), name) for name in self.names)

    def _allows(self, host: str, address: IPv4Address | IPv6Address) -> bool:
        address = (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
        public = address.is_global and not address.is_multicast
        return any(address in network for network in self.networks) or (public and self._named(host))


def _host_and_port(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if (
            parts.scheme in ("http", "https")
            and parts.hostname
            and "@" not in parts.netloc
            and " " not in url
        ):
            return parts.hostname.encode("idna").decode(), parts.port or (
                443 if parts.scheme == "https" else 80
            )
    except ValueError:
        pass
    # What stands before an `@` may be a password, and the path may be a credential too.
    shown = "that" if "@" in url else repr(secret_urls.masked(url))
    raise Refusal(
        f"{shown} is not a webhook URL. Write it like https://host/path, with no space, user or password"
    )
