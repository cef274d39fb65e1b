"""The places that a rig's images may come from."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from faultwright.syntax.fields import HostPath, Model
from faultwright_worker.lab.host.inventory.image_urls import ImageUrl
from faultwright_worker.lab.host.secret_variables import is_variable

NOT_A_VARIABLE = "it must be the name of an environment variable, and not the secret"


def _prefix(text: str) -> str:
    try:
        url = ImageUrl.parse(text.strip())
    except ValueError as error:
        problem = "it has a '*', and a source is no pattern" if "*" in text else str(error)
    else:
        if not (mark := next((each for each in "*?#" if each in text), None)):
            return str(url.sent)
        problem = f"it has a {mark!r}, but a source covers all that is under its path"
    if "@" in text:
        problem += ". A source takes its credentials from `user` and `token_env`"
    # What stands before an `@` or after a `?` may be a credential.
    shown = "a URL" if "@" in text else repr(text.partition("?")[0][:200])
    raise ValueError(
        f"{shown} cannot be a source: {problem}. Write it like https://artifacts.example/builds/"
    )


def _variable(name: str) -> str:
    if not is_variable(name):
        raise ValueError(NOT_A_VARIABLE)
    return name


class Source(Model):
    shorthand = "url"

    url: Annotated[str, AfterValidator(_prefix)]
    token_env: Annotated[str, AfterValidator(_variable)] | None = None
    user: str | None = None
    """With a user, the token is sent as that user's password."""
    cafile: HostPath | None = None

    @model_validator(mode="after")
    def _keys_have_a_use(self) -> Self:
        if self.user and not self.token_env:
            raise ValueError("a `user` needs a `token_env`, the variable that holds the password or token")
        if self.cafile and not self.url.startswith("https:"):
            raise ValueError("a `cafile` needs a URL that starts with https://")
        return self

    @property
    def prefix(self) -> ImageUrl:
        return ImageUrl.parse(self.url)


def source_of(url: ImageUrl, sources: Iterable[Source]) -> Source | None:
    """Of the sources that cover the URL, the one with the longest path."""
    covering = (source for source in sources if url.is_under(source.prefix))
    return max(covering, key=lambda source: len(source.prefix.segments), default=None)
