"""The `mock` tier: a whole made-up server, or a service built from sensors, a board file or a recording."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, JsonValue, model_validator

from faultwright.vertical import (
    Context,
    Endpoint,
    InputPath,
    LogReading,
    Model,
    Name,
    Needs,
    Refusal,
    Tier,
    problem_at,
)
from faultwright_bmc.redfish.generated.board import board_tree
from faultwright_bmc.redfish.generated.sensors import MockSensor, Shape
from faultwright_bmc.redfish.noise import NoiseSetting, NoisySource
from faultwright_bmc.redfish.overlay import Shown
from faultwright_bmc.redfish.parts.states import LEVELS
from faultwright_bmc.redfish.recorded_tree import read_mockup
from faultwright_bmc.redfish.serving.queries.answering import Queries
from faultwright_bmc.redfish.serving.queries.parameters import honest_root
from faultwright_bmc.redfish.source import ROOT, Reply, Tree
from faultwright_bmc.tiers.sensors_from_config import healthy_sensors
from faultwright_bmc.tiers.served_session import RedfishSession

if TYPE_CHECKING:
    from faultwright_bmc.redfish.logs.writer import LogWriter

_LOG_IS_READ = "the log is read"
_NO_BOARD = "the mock needs a board: give 'entities', 'from_config: true', 'mockup: DIR' or 'server: true'"


class MockSetup(Model):
    spellings: ClassVar[Mapping[str, str]] = {"sensors": "entities"}

    entities: Annotated[list[MockSensor], Field(min_length=1)] | None = None
    from_config: bool = False
    mockup: InputPath | None = None
    server: bool = False
    shape: Shape = "sensors"
    firmware: Name | None = None
    noise: NoiseSetting = None
    log: bool = False
    """The referee finds the entries of the standing faults, even if the scenario never reads the log."""
    ignore_logs: list[Name] | None = None

    @model_validator(mode="after")
    def _one_board(self) -> Self:
        given = [key for key in ("entities", "from_config", "mockup", "server") if getattr(self, key)]
        if not given and "server" in self.model_fields_set:
            raise ValueError(_NO_BOARD)
        if len(given) > 1:
            raise problem_at(given[1], f"{given[0]!r} and {given[1]!r} each give the whole board. Keep one")
        for key in ("shape", "firmware"):
            if self.mockup and key in self.model_fields_set:
                raise problem_at(key, f"a mockup is served as it was recorded, so {key!r} would do nothing")
        for name, times in Counter(sensor.name for sensor in self.entities or ()).items():
            if times > 1:
                raise problem_at("entities", f"{times} sensors are named {name!r}. Give each its own name")
        return self


def mock_tree(setup: MockSetup, configs: Sequence[Path] = (), *, log: bool = False) -> Tree:
    """The healthy board, without noise. `log` gives a log service to one that is built from sensors."""
    if setup.mockup:
        recorded = read_mockup(setup.mockup).documents
        return Tree({path: honest_root(each) if path == ROOT else each for path, each in recorded.items()})
    if setup.entities or setup.from_config:
        return board_tree(setup.entities or healthy_sensors(configs), setup.shape, setup.firmware, log=log)
    # A config describes some other machine, so the server is no default beside one.
    if configs and not setup.server:
        raise Refusal(_NO_BOARD)
    from faultwright_bmc.redfish.generated.whole_server import server_tree  # Its parts take time to build.

    return server_tree(setup.shape if "shape" in setup.model_fields_set else "both", setup.firmware)


class _Firmware:
    """A `Source`. It writes no log until one is wanted, so other runs' referees find the log as it was."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.writer: LogWriter | None = None

    def reply(self, link: str) -> Reply:
        return (self.writer or self.tree).reply(link)


class MockSession(RedfishSession[MockSetup]):
    _source_waits = False

    def __init__(self, setup: MockSetup, context: Context) -> None:
        tree = mock_tree(setup, context.configs)
        self._firmware = _Firmware(tree)
        self._noisy = NoisySource(self._firmware, setup.noise) if setup.noise else None
        super().__init__(setup, context, self._noisy or self._firmware)
        self._queries = Queries(self._service, tree)
        self._logs.ignore = setup.ignore_logs or ()
        if setup.log or _LOG_IS_READ in context.notes:
            self._writer()

    def read_log(self, cursor: JsonValue) -> LogReading:
        if _LOG_IS_READ not in self.context.notes:
            self.context.notes[_LOG_IS_READ] = True
        self._writer().write(self._overlay, self._inventory)
        return super().read_log(cursor)

    def tick(self, step: int, seconds: float) -> None:
        if self._noisy:
            self._noisy.capture = step

    def _writer(self) -> "LogWriter":
        from faultwright_bmc.redfish.logs.writer import LogWriter

        firmware, setup = self._firmware, self.setup
        if firmware.writer is None:
            is_board = setup.entities or setup.from_config
            tree = mock_tree(setup, self.context.configs, log=True) if is_board else firmware.tree
            firmware.writer = LogWriter(tree, self.context.notes, setup.ignore_logs or [])
        return firmware.writer

    def _serve(self, capture: int, needs: Needs) -> Endpoint:
        if self._noisy:
            self._noisy.capture = capture
        if writer := self._firmware.writer:
            writer.write(self._overlay, self._inventory, for_good=_LOG_IS_READ in self.context.notes)
        return super()._serve(capture, needs)

    def _answer(self, link: str, shown: Shown) -> Reply:
        return self._queries.reply(link, shown)


MOCK = Tier(
    name="mock",
    summary="A Redfish service on loopback: a whole server, listed sensors, a config or a recording",
    setup=MockSetup,
    session=MockSession,
    state="process",
    self_contained=True,
    severities=LEVELS,
    healths=LEVELS,
)
