"""A TOML referee's options: what a scenario may add to its command.

A submitted scenario is untrusted, so no value may be read as a flag or as the path of a file.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    create_model,
    model_validator,
)

from faultwright.errors import Refusal
from faultwright.plugins.referee import NoOptions
from faultwright.plugins.toml_referee.arguments import check_template, fill, placeholders
from faultwright.plugins.toml_referee.subjects import ONE_OR_MORE
from faultwright.syntax.fields import Model, Name, problem_at
from faultwright.syntax.located_errors import first_problem
from faultwright.syntax.plain_text import first_control


def _text(value: str) -> str:
    if not value.strip() or value.lstrip()[0] in "-+@~." or re.search(r"[/\\]", value):
        raise ValueError(
            f"{value[:40]!r} could be taken for a flag or a file. "
            "It cannot be empty, start with - + @ ~ or a dot, or hold a slash"
        )
    if control := first_control(value):
        raise ValueError(f"the value holds the control character {control}")
    return value


def _url_path(value: str) -> str:
    if not re.fullmatch(r"/(?!/)[\w/.:$?&=,()*~-]*", value, re.ASCII) or ".." in value:
        raise ValueError(f"{value[:40]!r} is not the path of a URL. Write it like /status/all")
    return value


_AS_TEXT = BeforeValidator(lambda raw: str(raw) if type(raw) in (int, float) else raw)
_Text = Annotated[str, StringConstraints(max_length=1000), _AS_TEXT]
_TYPES: Mapping[str, Any] = {
    "switch": bool,
    "integer": Annotated[int, Field(ge=0, le=10**12)],
    "number": Annotated[float, Field(ge=0, le=10**12)],
    "text": Annotated[_Text, AfterValidator(_text)],
    "url_path": Annotated[_Text, AfterValidator(_url_path)],
}

OptionName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=60)]


class Option(Model):
    shorthand = "arguments"

    arguments: Annotated[list[str], Field(min_length=1), ONE_OR_MORE]
    """Added to the command when the switch is on, or the option has a `{value}`."""
    type: Literal["switch", "integer", "number", "text", "url_path"] | None = None
    choices: Annotated[list[Annotated[Name, _AS_TEXT]], Field(min_length=1)] | None = None
    default: Any = None
    help: str | None = None

    @property
    def takes_value(self) -> bool:
        return "value" in placeholders(self.arguments)

    @property
    def annotation(self) -> Any:
        if self.choices:
            return Annotated[Literal[tuple(self.choices)], _AS_TEXT]
        return _TYPES[self.type or ("text" if self.takes_value else "switch")]

    @property
    def initial(self) -> Any:
        """Its value where a scenario gives none."""
        if self.default is None:
            return None if self.takes_value else False
        return TypeAdapter(self.annotation).validate_python(self.default)

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        try:
            check_template(self.arguments, ["value"])
        except Refusal as refusal:
            raise problem_at("arguments", str(refusal)) from refusal
        if self.choices and self.type:
            raise problem_at("choices", "give 'choices' or 'type', not both")
        if (self.annotation is bool) == self.takes_value:
            problem = "a switch has no {value}" if self.takes_value else "no argument has {value}. Add one"
            raise problem_at("arguments", problem)
        try:
            _ = self.initial
        except ValidationError as error:
            raise problem_at("default", first_problem(error, ("default",))[1]) from error
        return self


def options_model(referee: str, options: Mapping[str, Option]) -> type[Model]:
    """The model of a scenario's `options`."""
    if not options:
        return NoOptions
    fields: dict[str, Any] = {}
    for name, option in options.items():
        annotation = option.annotation | None if option.takes_value else option.annotation
        # An option may be called `json` or `copy`, which are attributes of every model.
        attribute = f"option {name}" if hasattr(Model, name) or name.startswith("model_") else name
        fields[attribute] = (annotation, Field(option.initial, alias=name, description=option.help))
    title = "".join(re.findall("[A-Za-z0-9]+", referee.title()))
    return create_model(f"{title}Options", __base__=Model, **fields)


def option_arguments(options: Mapping[str, Option], chosen: Model) -> tuple[str, ...]:
    arguments = []
    for option, (_, value) in zip(options.values(), chosen, strict=True):
        if value is not None and value is not False:
            shown = f"{value:zf}".rstrip("0").removesuffix(".") if isinstance(value, float) else value
            arguments += fill(option.arguments, value=shown)
    return tuple(arguments)
