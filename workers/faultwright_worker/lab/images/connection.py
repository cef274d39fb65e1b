"""How a source is reached: through which proxy, trusting whom, and with what credentials."""

import os
import ssl
from base64 import b64encode
from ipaddress import ip_address
from urllib.request import getproxies, proxy_bypass

import httpx

from faultwright import __version__
from faultwright.errors import Refusal
from faultwright_worker.lab.host.inventory.sources import Source


def transport_to(source: Source) -> httpx.AsyncHTTPTransport:
    """Not a client, which would log each URL with its query, keep cookies and read redirects itself."""
    try:
        trusted = ssl.create_default_context(cafile=source.cafile)
    except (OSError, ValueError) as error:
        raise Refusal(f"the cafile {source.cafile} of {source.url} cannot be used: {error}") from error
    try:
        return httpx.AsyncHTTPTransport(verify=trusted, proxy=proxy_for(source))
    except (httpx.InvalidURL, ValueError, ImportError):
        # The cause is left out, since it quotes the proxy's URL, which may have a password.
        raise Refusal(
            f"the proxy that the lab host's environment names for {source.url} cannot be used. "
            "Write it like http://proxy.example:3128, or add the source's host to NO_PROXY"
        ) from None


def proxy_for(source: Source) -> str | None:
    url, proxies = source.prefix.sent, getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _is_loopback(url.host) or proxy_bypass(url.netloc.decode("ascii")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def headers_for(source: Source) -> dict[str, str]:
    headers = {"accept": "*/*", "accept-encoding": "identity", "user-agent": f"faultwright/{__version__}"}
    if not source.token_env:
        return headers
    token = os.environ.get(source.token_env, "").strip()
    variable = f"{source.token_env}, the `token_env` of {source.url},"
    if not token:
        raise Refusal(f"{variable} is not set on the lab host")
    if source.user:
        pair = b64encode(os.fsencode(f"{source.user}:{token}")).decode()
        return headers | {"authorization": f"Basic {pair}"}
    if not (token.isascii() and token.isprintable()):
        raise Refusal(f"{variable} holds characters that no token has")
    return headers | {"authorization": f"Bearer {token}"}
