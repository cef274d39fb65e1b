"""The keys with which a TOML file names an installed program."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from faultwright.syntax.fields import Model, Name, problem_at
from faultwright.system.programs import Program


class ProgramKeys(Model):
    executable: Name | Annotated[list[Name], Field(min_length=1)]
    install_hint: str = ""

    @model_validator(mode="after")
    def _can_be_a_path(self) -> Self:
        if "\0" in "".join(self.executable):
            raise problem_at("executable", "it holds a NUL character")
        return self

    def program(self, here: Path) -> Program:
        """A name with a slash is relative to `here`, the file's folder."""
        written = [self.executable] if isinstance(self.executable, str) else self.executable
        return Program([str(here / name) if "/" in name else name for name in written], self.install_hint)
