"""How to reach a real BMC: the setup keys that `testbed` and `proxy` share."""

import os
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, ValidationError, model_validator

from faultwright.vertical import (
    HOST_ONLY,
    Duration,
    Endpoint,
    HostPath,
    Model,
    Name,
    Refusal,
    Target,
    problem_at,
)
from faultwright_bmc.redfish.source import ROOT

_PORTS = {"http": 80, "https": 443}
_PASSWORD = "BMC_PASSWORD"


def origin_of(url: str) -> str:
    """Scheme, host and port, in one spelling. Raises `ValueError` if the URL has none."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip("."), parts.port
    except ValueError:
        raise ValueError("its host or port is not valid. Write it like https://bmc-7.example:443") from None
    if parts.scheme not in _PORTS or not re.fullmatch(r"[\w.:%-]+", host):
        raise ValueError("it must be an http or https URL, like https://bmc-7.example")
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _PORTS[parts.scheme]) else f":{port}")


def _target(url: str) -> str:
    if "@" in url:
        raise ValueError(
            "keep credentials out of the URL. Give a user's name, and a variable with the password"
        )
    origin, parts = origin_of(url.strip()), urlsplit(url.strip())
    if parts.path.rstrip("/") not in ("", "/redfish", ROOT) or parts.query or parts.fragment:
        raise ValueError(f"name the service alone, without a path: {origin}")
    return origin


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("it must be the name of an environment variable, and not the password")
    return name


def _digest(pin: str) -> str:
    digits = pin.replace(":", "").strip().lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError("a pin is 64 hex digits, as `openssl x509 -noout -fingerprint -sha256` prints them")
    return digits


class Tls(Model):
    """With neither key, the certificate is not checked: that is what `insecure` is read as."""

    cafile: HostPath | None = None
    pin_sha256: Annotated[str, AfterValidator(_digest)] | None = None

    def option(self) -> JsonValue:
        return self.model_dump(mode="json", exclude_none=True) or "insecure"


def _tls(raw: Any) -> Any:
    if raw == "insecure":
        return {}
    if isinstance(raw, Tls) or (isinstance(raw, dict) and len(raw) == 1 and all(raw.values())):
        return raw
    raise ValueError("write 'insecure', or exactly one of 'cafile' and 'pin_sha256'")


_TlsSetting = Annotated[Tls, BeforeValidator(_tls, json_schema_input_type=Tls | Literal["insecure"])]


class Access(Model):
    target: Annotated[Annotated[str, AfterValidator(_target)] | None, HOST_ONLY] = None
    username: Annotated[str | None, HOST_ONLY] = None
    password_env: Annotated[Annotated[str, AfterValidator(_variable)] | None, HOST_ONLY] = None
    tls: Annotated[_TlsSetting | None, HOST_ONLY] = None
    timeout: Annotated[Annotated[Duration, Field(gt=0)] | None, HOST_ONLY] = None
    walk_timeout: Annotated[Annotated[Duration, Field(gt=0)] | None, HOST_ONLY] = None
    busy_timeout: Annotated[Duration | None, HOST_ONLY] = None
    login_pause: Annotated[Duration | None, HOST_ONLY] = None
    ignore_logs: Annotated[list[Name] | None, HOST_ONLY] = None

    @model_validator(mode="after")
    def _tls_is_used(self) -> Self:
        if self.tls and self.tls.option() != "insecure" and (self.target or "").startswith("http:"):
            raise problem_at("tls", f"{self.target} is not https, so no certificate would be checked")
        return self

    @classmethod
    def of(cls, target: Target) -> Self:
        """From the command line. The refusal of a bad value names its flag."""
        tls: object = "insecure" if target.insecure else None
        if target.cafile is not None:
            tls = {"cafile": target.cafile}
        elif target.pin_sha256 is not None:
            tls = {"pin_sha256": target.pin_sha256}
        login = {"username": target.username, "password_env": target.password_env}
        try:
            access = cls.model_validate({"target": target.url, "tls": tls, **login})
        except ValidationError as error:
            first = error.errors()[0]
            flag = f"--{str(first['loc'][-1]).replace('_', '-')}: " if first["loc"] else ""
            raise Refusal(flag + first["msg"].removeprefix("Value error, ")) from None
        if access.password_env is not None and access.password_env not in os.environ:
            raise Refusal(f"--password-env: the variable {access.password_env} is not set. Export it")
        if target.cafile is not None and not os.path.isfile(target.cafile):  # noqa: PTH113 (Path's may raise)
            raise Refusal(f"--cafile: {str(target.cafile)!r} is not a file")
        return access

    def equipment(self) -> str | None:
        """The BMC's host and port. The scheme is left out, so that http and https share one lock."""
        if self.target is None:
            return None
        return re.sub(r"^localhost(?=:|$)", "127.0.0.1", self.target.partition("://")[2])

    def origin(self) -> str:
        if self.target is None:
            raise Refusal(
                "no BMC is named. Name a rig that has a `target`, with `rig` or --rig, "
                "or in a local run write `setup: {target: URL}`"
            )
        return self.target

    def credentials(self) -> tuple[str, str] | None:
        if self.username is None and self.password_env is None:
            return None
        if self.username is None or self.password_env is None:
            raise Refusal("`username` and `password_env` go together. Give both, or neither")
        if (password := os.environ.get(self.password_env)) is None:
            raise Refusal(f"the variable {self.password_env}, which `password_env` names, is not set")
        return self.username, password

    def endpoint(self, *, with_credentials: bool = True) -> Endpoint:
        """For a referee that talks to the BMC itself."""
        tls = self.tls.option() if self.tls else None
        options: dict[str, JsonValue] = {"timeout": self.timeout, "tls": tls}
        if (credentials := self.credentials()) is None or not with_credentials:
            return Endpoint(self.origin(), options)
        options |= {"username": credentials[0], "password_env": _PASSWORD}
        return Endpoint(self.origin(), options, {_PASSWORD: credentials[1]})
