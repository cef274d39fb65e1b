"""Reads the settings from `FAULTWRIGHT_*` variables, which override a file of `NAME=value` lines."""

import base64
import binascii
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from platformdirs import user_state_path
from pydantic import AfterValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from faultwright.config.locate import PREFIX, settings_file
from faultwright.config.settings_file import SettingsFile, mistakes_in_environment
from faultwright.errors import FaultwrightError
from faultwright.syntax.fields import Duration, show_duration
from faultwright.syntax.located_errors import first_problem

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher

_SHORTEST_KEY = 32
_USUAL_RETENTION = 3600
_PUBLIC_URL = r"(?ai)https?://([\w.-]+|\[[0-9a-f:.]+\])(:(?P<port>\d+))?(/[\w.~%+=@-]*)*"
"""Without the characters that would end a link in a chat message or in Markdown."""
_LONGEST_URL = 250

Folder = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)).absolute())]  # noqa: PTH111


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, extra="forbid")

    home: Folder = Field(default_factory=lambda: user_state_path("faultwright"))
    lock_dir: Folder = Path("/var/tmp/faultwright-rigs")
    plugins: str = ""
    temporal_bin: Path | None = None
    temporal_address: str | None = None
    temporal_namespace: str | None = None
    temporal_ui: str | None = None
    temporal_ui_read_only: bool = False
    temporal_api_key: SecretStr | None = None
    temporal_tls: bool | None = None
    temporal_tls_ca: Path | None = None
    temporal_tls_cert: Path | None = None
    temporal_tls_key: Path | None = None
    temporal_tls_server_name: str | None = None
    payload_key: SecretStr | None = None
    database_url: SecretStr | None = None
    admin_token: SecretStr | None = None
    secret_key: SecretStr | None = None
    public_url: str | None = None
    server: str | None = None
    token: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    webhook_allow: str = ""
    rate_limit: Annotated[int, Field(ge=1)] = 1200
    retention: Annotated[Duration, Field(ge=1)] | None = None
    log_format: Literal["json", "text"] | None = None
    log_level: Literal["debug", "info", "warning", "error"] | None = None
    referee_timeout: Duration | None = None
    host_timeout: Duration = 120
    rig_host_timeout: Duration = 1800
    slots: Annotated[int, Field(ge=1, le=1000)] = Field(default_factory=lambda: 8 * (os.cpu_count() or 1))

    @field_validator("webhook_secret")
    @classmethod
    def _standard_secrets(cls, given: SecretStr | None) -> SecretStr | None:
        for secret in _listed(given):
            try:
                key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
            except (binascii.Error, ValueError):
                key = b""
            if not key:
                raise ValueError("it must be base64. Make one with: echo whsec_$(openssl rand -base64 32)")
        return given

    @field_validator("public_url")
    @classmethod
    def _start_of_links(cls, given: str | None) -> str | None:
        if given is None:
            return None
        found = re.fullmatch(_PUBLIC_URL, given.strip())
        if not found or not 0 < float(found["port"] or 80) < 2**16:
            raise ValueError(
                "write it like https://qa.example or https://ci.example:8443/faultwright: "
                "in ASCII, and with no user, query or fragment"
            )
        if len(found[0]) > _LONGEST_URL:
            raise ValueError(f"it may have at most {_LONGEST_URL} characters")
        return found[0].rstrip("/")

    @field_validator("payload_key", "secret_key")
    @classmethod
    def _long_keys(cls, given: SecretStr | None) -> SecretStr | None:
        if given and min(map(len, _listed(given)), default=0) < _SHORTEST_KEY:
            raise ValueError(
                f"a key needs {_SHORTEST_KEY} characters or more. Make one with: openssl rand -base64 32"
            )
        return given

    @classmethod
    def file(cls) -> SettingsFile:
        return SettingsFile.read(settings_file(), cls._names())

    @classmethod
    def _names(cls) -> list[str]:
        return [name.upper() for name in cls.model_fields]

    @classmethod
    def load(cls) -> Self:
        file, in_environment = cls.file(), {name.upper() for name, value in os.environ.items() if value}
        lines = {
            name: line
            for name, line in file.settings.items()
            if line.value and PREFIX + name not in in_environment
        }
        values: dict[str, Any] = {name.lower(): line.value for name, line in lines.items()}
        try:
            return cls(**values)
        except ValidationError as error:
            where, problem, _ = first_problem(error)
            name = str(where[0]).upper()
            place = f"{file.path}:{lines[name].line}: " if name in lines else ""
            problem = problem.removeprefix(f"{name.lower()!r} ")
            raise FaultwrightError(f"{place}{PREFIX}{name}: {problem}") from None

    def warnings(self) -> Iterator[str]:
        """What is allowed, but is probably not what was meant."""
        if self.retention is not None and self.retention < _USUAL_RETENTION:
            yield (
                f"{PREFIX}RETENTION: runs are deleted {show_duration(self.retention)} after they finish. "
                "A number with no unit is seconds: write 90d for 90 days"
            )
        yield from mistakes_in_environment(self._names())
        yield from self.file().outranked()

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.home / 'faultwright.db'}"

    @property
    def webhook_secrets(self) -> list[str]:
        """A webhook is signed with each of these secrets, so that they can be rotated."""
        return _listed(self.webhook_secret)

    def secrets(self) -> list[str]:
        """Every secret among the settings, to be kept out of what is recorded."""
        return [each for _, value in self if isinstance(value, SecretStr) for each in _listed(value)]

    def cipher(self, name: Literal["payload_key", "secret_key"]) -> "Cipher | None":
        if not (keys := _listed(getattr(self, name))):
            return None
        from faultwright.config.ciphers import Cipher

        return Cipher(PREFIX + name.upper(), keys)


def _listed(secret: SecretStr | None) -> list[str]:
    return secret.get_secret_value().replace(",", " ").split() if secret else []
