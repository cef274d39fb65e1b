"""The capture of a one-shot monitor: what its command printed, and the entities that this names."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from faultwright.errors import Unproved, explain
from faultwright.plugins.referee import Answer, Monitor, Output, Report
from faultwright.plugins.substrate import Entity
from faultwright.scenario.planning.arms import Arm
from faultwright.wording import clip
from faultwright_worker.lab.processes.run import last_words
from faultwright_worker.lab.referee.crashes import sign_of_crash


@dataclass(frozen=True)
class OneShot:
    arm: Arm
    output: Output
    entities: Sequence[Entity]

    def answer(self) -> Answer:
        """Raises `Unproved` if the command crashed, or its output is no answer."""
        monitor, output = self.arm.referee, self.output
        assert isinstance(monitor, Monitor)
        if sign := sign_of_crash(output):
            problem = f"crashed with {sign} (exit {output.exit_code})"
            raise Unproved(f"the referee's check command {problem}{last_words(output)}")
        try:
            return monitor.interpret(output, self.arm.options, self.entities)
        except Exception as error:
            raise Unproved(f"the referee gave no readable report: {clip(explain(error), 600)}") from error

    def narrowed(self, answer: Answer | None) -> Self:
        """With only the entities that the answer names, so that it does not grow with the substrate."""
        report = answer.report if answer else Report()
        named = {each.subject for each in report.findings} | {each.subject for each in report.declines}
        kept = [each for each in self.entities if not named.isdisjoint((each.name, *each.aliases))]
        return replace(self, entities=kept)

    def encode(self) -> bytes:
        entities = [
            {"name": each.name, "address": each.address, "kind": each.kind, "aliases": each.aliases}
            for each in self.entities
        ]
        taken_by = {"referee": self.arm.referee.name, "arm": self.arm.label}
        return json.dumps(
            {"version": 1, **taken_by, **asdict(self.output), "entities": entities}, indent=1
        ).encode()

    @classmethod
    def decode(cls, arm: Arm, data: bytes) -> Self:
        """Raises `Unproved` for a capture that this arm did not take, since it can judge no other."""
        try:
            stored = json.loads(data)
            ours = stored["referee"] == arm.referee.name and arm.label in (None, stored["arm"])
        except (ValueError, RecursionError, LookupError, TypeError):
            ours = False
        if not ours:
            raise Unproved(f"{arm.name} did not take this capture, and a one-shot monitor can judge no other")
        entities = [
            Entity(**{**each, "aliases": tuple(each["aliases"])}, presence="reading")
            for each in stored["entities"]
        ]
        return cls(arm, Output(stored["exit_code"], stored["stdout"], stored["stderr"]), entities)
