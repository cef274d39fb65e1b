"""The TOML file that describes an exporter. docs/reference/prometheus.md has the format."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from faultwright.vertical import (
    Duration,
    Endpoint,
    Login,
    Model,
    Name,
    Needs,
    ProgramKeys,
    Refusal,
    fill_placeholders,
    load_toml,
    problem_at,
)

_ANY_ENDPOINT = Endpoint("https://host:1", login=Login("user", "password"), cafile=Path("ca"))


class _Needs(Model):
    tls: bool = False
    login: bool = False


class _File(ProgramKeys):
    name: Name | None = None
    arguments: list[str] = []
    path: str = "/metrics"
    job: Name | None = None
    needs: _Needs = _Needs()
    requires: list[ProgramKeys] = []
    environment: dict[Name, str] = {}
    files: dict[Name, str] = {}
    stateless: bool = False
    start_timeout: Annotated[Duration, Field(gt=0)] = 30

    @model_validator(mode="after")
    def _can_be_started(self) -> Self:
        for key, text in self.texts():
            try:
                fill_placeholders(text, _ANY_ENDPOINT, _own_values(0, Path(), Path()))
            except Refusal as refusal:
                raise problem_at(key, str(refusal)) from None
        if not self.path.startswith("/"):
            raise problem_at("path", "it must start with '/', as in /metrics. The host and port are chosen")
        for name in self.files:
            if "/" in name or "\0" in name or name in (".", ".."):
                raise problem_at("files", f"{name!r} must be a plain file name")
        if not self.uses("listen", "listen_port"):
            raise problem_at("arguments", "nothing tells it where to listen. Use {listen} or {listen_port}")
        if not self.uses("address", "host", "port"):
            raise problem_at("arguments", "nothing tells it what to read. Use {address}, {host} or {port}")
        return self

    def texts(self) -> Iterator[tuple[str, str]]:
        yield "path", self.path
        yield from (("arguments", each) for each in self.arguments)
        yield from (("environment", each) for each in self.environment.values())
        yield from (("files", each) for each in self.files.values())

    def uses(self, *placeholders: str) -> bool:
        return any(f"{{{name}}}" in text for _, text in self.texts() for name in placeholders)


@dataclass(frozen=True)
class Launch:
    """The description, with its placeholders filled in."""

    arguments: list[str]
    environment: dict[str, str]
    files: dict[str, str]
    path: str


class Description:
    def __init__(self, path: Path) -> None:
        """Raises `Refusal` for a mistake in the file."""
        self._file, self._here = load_toml(path, _File), path.absolute().parent
        self.name = self._file.name or path.stem
        self.job = self._file.job or self.name
        self.start_timeout, self.stateless = self._file.start_timeout, self._file.stateless

    @property
    def needs(self) -> Needs:
        file = self._file
        return Needs(
            file.needs.tls or file.uses("cafile"), file.needs.login or file.uses("username", "password")
        )

    def programs(self) -> list[Path]:
        """Its own, and then those that it calls. Raises `Refusal` if one is missing."""
        own = self._file.program(self._here).require("exporter")
        return [own, *(each.program(self._here).require() for each in self._file.requires)]

    def launch(self, endpoint: Endpoint, port: int, folder: Path) -> Launch:
        def filled(text: str) -> str:
            return fill_placeholders(text, endpoint, _own_values(port, folder, self._here))

        file, (program, *called) = self._file, self.programs()
        search = os.pathsep.join([os.environ.get("PATH", os.defpath), *(str(each.parent) for each in called)])
        return Launch(
            arguments=[str(program), *map(filled, file.arguments)],
            environment={"PATH": search} | {name: filled(text) for name, text in file.environment.items()},
            files={name: filled(text) for name, text in file.files.items()},
            path=filled(file.path),
        )


def _own_values(port: int, folder: Path, here: Path) -> Mapping[str, object]:
    return {"listen": f"127.0.0.1:{port}", "listen_port": port, "folder": folder, "here": here}
