"""The `mock` tier: a one-chassis Redfish service, built from the scenario's list of sensors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from faultwright.vertical import Context, Model, Name, Number, Tier, Value, problem_at
from faultwright_bmc.redfish.session import RedfishSession
from faultwright_bmc.redfish.source import ROOT, Document, Tree

_CHASSIS = f"{ROOT}/Chassis/1"


class MockSensor(Model):
    shorthand = "name"

    name: Name
    reading: Number | None = 20.0
    units: str = "Cel"
    state: str = "Enabled"
    health: str = "OK"
    upper_critical: Number | None = None
    upper_warning: Number | None = None
    lower_critical: Number | None = None
    lower_warning: Number | None = None
    extra: dict[str, Value] = Field(default_factory=dict)
    """Properties that are merged into the sensor's JSON, over the standard ones."""


class MockSetup(Model):
    spellings: ClassVar[Mapping[str, str]] = {"sensors": "entities"}

    entities: Annotated[list[MockSensor], Field(min_length=1)]
    shape: Literal["sensors", "legacy", "both"] = "sensors"

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for name, times in Counter(sensor.name for sensor in self.entities).items():
            if times > 1:
                raise problem_at("entities", f"{times} sensors are named {name!r}. Give each its own name")
        return self


def _link(path: str) -> dict[str, Any]:
    return {"@odata.id": path}


def _resource(path: str, kind: str, name: str, **properties: Any) -> dict[str, Any]:
    return {**_link(path), "@odata.type": kind, "Id": path.rpartition("/")[2], "Name": name, **properties}


def _collection(path: str, of: str, members: Sequence[str]) -> Document:
    return {
        **_link(path),
        "@odata.type": f"#{of}Collection.{of}Collection",
        "Name": f"{of} Collection",
        "Members@odata.count": len(members),
        "Members": [_link(member) for member in members],
    }


def _measurement(sensor: MockSensor) -> dict[str, Any]:
    return {
        "Reading": sensor.reading,
        "ReadingUnits": sensor.units,
        "Status": {"State": sensor.state, "Health": sensor.health},
    }


def _member(sensor: MockSensor, path: str) -> Document:
    limits = {
        "UpperCritical": sensor.upper_critical,
        "UpperCaution": sensor.upper_warning,
        "LowerCritical": sensor.lower_critical,
        "LowerCaution": sensor.lower_warning,
    }
    document = _resource(path, "#Sensor.v1_2_0.Sensor", sensor.name, **_measurement(sensor))
    if thresholds := {key: {"Reading": limit} for key, limit in limits.items() if limit is not None}:
        document["Thresholds"] = thresholds
    return {**document, **sensor.extra}


def _elements(pointer: str, sensors: Sequence[MockSensor]) -> list[Document]:
    elements: list[Document] = []
    for position, sensor in enumerate(sensors):
        limits = {
            "UpperThresholdCritical": sensor.upper_critical,
            "UpperThresholdNonCritical": sensor.upper_warning,
            "LowerThresholdCritical": sensor.lower_critical,
            "LowerThresholdNonCritical": sensor.lower_warning,
        }
        elements.append(
            {
                **_link(f"{pointer}/{position}"),
                "MemberId": sensor.name,
                "Name": sensor.name,
                **_measurement(sensor),
                **{key: limit for key, limit in limits.items() if limit is not None},
                **sensor.extra,
            }
        )
    return elements


def _modern(sensors: Sequence[MockSensor]) -> dict[str, Document]:
    collection = f"{_CHASSIS}/Sensors"
    paths = {f"{collection}/s{number}": sensor for number, sensor in enumerate(sensors)}
    return {
        collection: _collection(collection, "Sensor", list(paths)),
        **{path: _member(sensor, path) for path, sensor in paths.items()},
    }


def _legacy(sensors: Sequence[MockSensor]) -> dict[str, Document]:
    thermal, power = f"{_CHASSIS}/Thermal", f"{_CHASSIS}/Power"
    fans = _elements(f"{thermal}#/Fans", [each for each in sensors if each.units == "RPM"])
    volts = _elements(f"{power}#/Voltages", [each for each in sensors if each.units == "V"])
    rest = _elements(f"{thermal}#/Temperatures", [each for each in sensors if each.units not in ("RPM", "V")])
    return {
        thermal: _resource(thermal, "#Thermal.v1_7_0.Thermal", "Thermal", Temperatures=rest, Fans=fans),
        power: _resource(power, "#Power.v1_7_0.Power", "Power", Voltages=volts),
    }


def mock_tree(setup: MockSetup) -> Tree:
    """The healthy board."""
    below = {
        **(_modern(setup.entities) if setup.shape != "legacy" else {}),
        **(_legacy(setup.entities) if setup.shape != "sensors" else {}),
    }
    links = {
        key: _link(path) for key in ("Sensors", "Thermal", "Power") if (path := f"{_CHASSIS}/{key}") in below
    }
    collection = f"{ROOT}/Chassis"
    return Tree(
        {
            ROOT: _resource(ROOT, "#ServiceRoot.v1_5_0.ServiceRoot", "Mock BMC", Chassis=_link(collection)),
            collection: _collection(collection, "Chassis", [_CHASSIS]),
            _CHASSIS: _resource(_CHASSIS, "#Chassis.v1_14_0.Chassis", "Chassis", **links),
            **below,
        }
    )


class MockSession(RedfishSession[MockSetup]):
    def __init__(self, setup: MockSetup, context: Context) -> None:
        super().__init__(setup, context, mock_tree(setup))


MOCK = Tier(
    name="mock",
    summary="A Redfish service on loopback, with the sensors that the scenario lists",
    setup=MockSetup,
    session=MockSession,
    state="process",
    self_contained=True,
)
