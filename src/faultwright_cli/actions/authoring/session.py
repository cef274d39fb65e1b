"""Opens a substrate for a command that makes no run."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from faultwright.errors import FaultwrightError, Refusal, explain
from faultwright.plugins.substrate import Context, Entity, Session, Tier, Verb
from faultwright.syntax.fields import Model
from faultwright_worker.lab.host.secret_variables import secret_variables, values_of
from faultwright_worker.lab.processes.redaction import Redactor


@contextmanager
def opened(tier: Tier[Any], setup: Model, configs: Sequence[Path] = ()) -> Iterator[Session[Any]]:
    """A tier may raise anything, and equipment may echo a password. Each error leaves as one of ours."""
    try:
        with (
            tempfile.TemporaryDirectory(prefix="faultwright-") as folder,
            closing(tier.session(setup, Context(Path(folder), tuple(configs)))) as session,
        ):
            yield session
    except Exception as error:
        raise FaultwrightError(redactor_for(setup).text(explain(error))) from error


def redactor_for(setup: Model) -> Redactor:
    return Redactor(values_of(secret_variables(setup)))


def fault_for(session: Session[Any], verb: type[Verb[Any]], entity: Entity) -> Verb[Any] | None:
    """The fault that a sweep would give the entity, if it can take one. Nothing is applied."""
    try:
        fault = verb.aimed_at(entity)
        fault.check(session)
    except (Refusal, ValidationError):
        return None
    return None if entity.presence == "absent" else fault
