"""Settings: `FAULTWRIGHT_*` variables, and below them a file of the same `NAME=value` lines."""

import base64
import binascii
import os
from pathlib import Path
from typing import Annotated, Self

from platformdirs import user_state_path
from pydantic import AfterValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from faultwright.errors import FaultwrightError, explain, suggest
from faultwright.fields import Duration
from faultwright.scenario.document import first_problem
from faultwright.settings_file import PREFIX, settings_file

Folder = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)).absolute())]  # noqa: PTH111


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, extra="forbid")

    home: Folder = Field(default_factory=lambda: user_state_path("faultwright"))
    lock_dir: Folder = Path("/var/tmp/faultwright-rigs")
    plugins: str = ""
    temporal_bin: Path | None = None
    temporal_address: str | None = None
    database_url: SecretStr | None = None
    admin_token: SecretStr | None = None
    server: str | None = None
    token: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    webhook_allow: str = ""
    referee_timeout: Duration | None = None
    host_timeout: Duration = 600
    slots: Annotated[int, Field(ge=1, le=1000)] = Field(default_factory=lambda: 8 * (os.cpu_count() or 1))

    @field_validator("webhook_secret")
    @classmethod
    def _standard_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is not None:
            try:
                key = base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
            except (binascii.Error, ValueError):
                key = b""
            if not key:
                raise ValueError("it must be base64. Make one with: echo whsec_$(openssl rand -base64 32)")
        return secret

    @classmethod
    def load(cls) -> Self:
        file = settings_file()
        try:
            return cls(_env_file=file, _env_file_encoding="utf-8-sig")
        except ValidationError as error:
            where, problem, _ = first_problem(error)
            name = PREFIX + str(where[0]).upper().removeprefix(PREFIX)
            if error.errors()[0]["type"] == "extra_forbidden":
                known = [PREFIX + field.upper() for field in cls.model_fields]
                raise FaultwrightError(f"{file}: no setting named {name}. {suggest(name, known)}") from None
            raise FaultwrightError(f"{name}: {problem}") from None
        except (OSError, UnicodeError) as error:
            raise FaultwrightError(f"{file}: cannot be read as UTF-8 text: {explain(error)}") from None

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.home / 'faultwright.db'}"
