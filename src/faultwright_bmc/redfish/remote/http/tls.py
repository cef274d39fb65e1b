"""The TLS settings with which a BMC is tried. Import it late: ssl is slow to load."""

import hashlib
import ssl
from typing import Any

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.remote.access import Access

_LEGACY_SERVER_CONNECT = 0x4
"""OpenSSL's option for a server without secure renegotiation. Python has a name for it only from 3.12."""
_COMMON_CIPHERS = "@SECLEVEL=2:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:!SHA1:!AESCCM"


class _PinnedContext(ssl.SSLContext):
    """Checks each connection straight after its handshake, before a request is written to it."""

    pin: str

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        connection = super().wrap_socket(*arguments, **options)
        found = hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()
        if found != self.pin:
            connection.close()
            raise OSError(f"its certificate has the SHA-256 {found}, which is not the pinned one")
        return connection


def modern_context(access: Access) -> ssl.SSLContext:
    """With the protocols and ciphers that every build of Python offers, and so most referees.

    Our own Python's defaults may be wider: Debian's takes old ciphers and TLS 1.0.
    """
    context = _trusting_context(access)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(_COMMON_CIPHERS)
    return context


def _trusting_context(access: Access) -> ssl.SSLContext:
    tls = access.tls
    if tls is None and access.origin().startswith("https:"):
        return ssl.create_default_context()
    if tls and tls.cafile:
        try:
            return ssl.create_default_context(cafile=tls.cafile)
        except (OSError, ValueError) as error:
            raise Refusal(f"the cafile {tls.cafile} cannot be used: {error}") from error
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if tls and tls.pin_sha256:
        context = _PinnedContext(ssl.PROTOCOL_TLS_CLIENT)
        context.pin = tls.pin_sha256
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def legacy_context(access: Access) -> ssl.SSLContext:
    """With OpenSSL's default ciphers, as curl has them. `insecure` also takes old protocols and weak keys."""
    context = modern_context(access)
    if access.tls and access.tls.option() == "insecure":
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.options |= _LEGACY_SERVER_CONNECT
        context.set_ciphers("ALL:!aNULL:@SECLEVEL=0")
    else:
        context.set_ciphers("DEFAULT:@SECLEVEL=2")
    return context
