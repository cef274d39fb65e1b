"""Connects to Temporal as the settings say: its namespace, TLS, API key and payload encryption."""

import os
import re
import ssl
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from temporalio.api.common.v1 import Payload
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DefaultFailureConverterWithEncodedAttributes, PayloadCodec
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError, Unavailable
from faultwright.syntax.encoding import ScenarioError, read_bytes
from faultwright.wording import clip

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher

_ENCRYPTED = b"binary/encrypted"
_REFUSED = re.compile(r"code: (Unauthenticated|PermissionDenied)")
"""The SDK reports a refusal of its first call only as text."""
_KEY_HINT = "Check FAULTWRIGHT_TEMPORAL_API_KEY, or the client certificate"


class _Encryption(PayloadCodec):
    """Payloads from before the key was set are read as they are."""

    def __init__(self, cipher: "Cipher") -> None:
        self._cipher = cipher

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        sealed = (self._cipher.seal(payload.SerializeToString()) for payload in payloads)
        return [Payload(metadata={"encoding": _ENCRYPTED}, data=data) for data in sealed]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            Payload.FromString(self._cipher.open(each.data))
            if each.metadata.get("encoding") == _ENCRYPTED
            else each
            for each in payloads
        ]


def options(settings: Settings) -> dict[str, Any]:
    """The arguments of `Client.connect` that every connection uses, also one to the embedded server."""
    # The SDK's core warns of every poll that fails while a server restarts.
    level = "WARN" if os.environ.get("FAULTWRIGHT_DEBUG") else "OFF"
    telemetry = TelemetryConfig(logging=LoggingConfig(TelemetryFilter(core_level=level, other_level=level)))
    converter = pydantic_data_converter
    if cipher := settings.cipher("payload_key"):
        failures = DefaultFailureConverterWithEncodedAttributes
        converter = replace(converter, payload_codec=_Encryption(cipher), failure_converter_class=failures)
    return {"data_converter": converter, "runtime": Runtime(telemetry=telemetry)}


async def connect(settings: Settings, address: str, namespace: str, common: dict[str, Any]) -> Client:
    """Connect to a server that is not the embedded one. Raises `Unavailable` if waiting may help."""
    key = settings.temporal_api_key.get_secret_value() if settings.temporal_api_key else None
    tls = _tls(settings)
    try:
        client = await Client.connect(address, namespace=namespace, tls=tls, api_key=key, **common)
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=namespace))
    except ValueError as error:
        raise FaultwrightError(
            f"FAULTWRIGHT_TEMPORAL_ADDRESS: {address!r} cannot be used: {error}"
        ) from error
    except RuntimeError as error:
        if refusal := _REFUSED.search(str(error)):
            raise FaultwrightError(f"Temporal at {address} refuses us: {refusal[1]}. {_KEY_HINT}") from error
        raise Unavailable(f"Temporal at {address} cannot be reached: {clip(str(error), 300)}") from error
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            raise FaultwrightError(
                f"FAULTWRIGHT_TEMPORAL_NAMESPACE: Temporal at {address} has no namespace {namespace!r}"
            ) from error
        if error.status in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED):
            raise FaultwrightError(
                f"Temporal at {address} refuses us: {error.message}. {_KEY_HINT}"
            ) from error
        raise Unavailable(f"Temporal at {address} says: {error.message}") from error
    return client


def _tls(settings: Settings) -> TLSConfig | bool:
    files = {name: getattr(settings, f"temporal_tls_{name}") for name in ("ca", "cert", "key")}
    if bool(files["cert"]) != bool(files["key"]):
        raise FaultwrightError("FAULTWRIGHT_TEMPORAL_TLS_CERT and FAULTWRIGHT_TEMPORAL_TLS_KEY go together")
    implied = any(files.values()) or settings.temporal_tls_server_name or settings.temporal_api_key
    if not (implied if settings.temporal_tls is None else settings.temporal_tls):
        return False
    ca, cert, key = (_read(name, path) for name, path in files.items())
    _check_pem(**files)
    domain = settings.temporal_tls_server_name
    return TLSConfig(server_root_ca_cert=ca, domain=domain, client_cert=cert, client_private_key=key)


def _check_pem(ca: Path | None, cert: Path | None, key: Path | None) -> None:
    """Refuse a bad file now. The SDK would report it as a failure to connect, which is retried for ever."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    problem = f"CA: {ca} holds no PEM certificate"
    try:
        if ca:
            context.load_verify_locations(ca)
        problem = f"CERT: {cert} and {key} are not a PEM certificate and its unencrypted key"
        if cert:
            context.load_cert_chain(cert, key, password="")
    except ssl.SSLError as error:
        raise FaultwrightError(f"FAULTWRIGHT_TEMPORAL_TLS_{problem}") from error


def _read(name: str, path: Path | None) -> bytes | None:
    try:
        return read_bytes(path) if path else None
    except ScenarioError as error:
        raise FaultwrightError(f"FAULTWRIGHT_TEMPORAL_TLS_{name.upper()}: {error}") from error
