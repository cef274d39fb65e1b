"""The documents of a one-chassis Redfish service, built from a list of sensors."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from faultwright.vertical import Model, Name, Number, Value
from faultwright_bmc.redfish.source import ROOT, Document, Tree

Shape = Literal["sensors", "legacy", "both"]
_CHASSIS = f"{ROOT}/Chassis/1"


class MockSensor(Model):
    shorthand = "name"

    name: Name
    reading: Number | None = 20.0
    units: str = "Cel"
    state: str = "Enabled"
    health: str = "OK"
    upper_fatal: Number | None = None
    upper_critical: Number | None = None
    upper_warning: Number | None = None
    lower_critical: Number | None = None
    lower_warning: Number | None = None
    lower_fatal: Number | None = None
    extra: dict[str, Value] = Field(default_factory=dict)
    """Properties that are merged into the sensor's JSON, over the standard ones."""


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
        "UpperFatal": sensor.upper_fatal,
        "LowerFatal": sensor.lower_fatal,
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
            "UpperThresholdFatal": sensor.upper_fatal,
            "LowerThresholdFatal": sensor.lower_fatal,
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


def _managers(firmware: str) -> dict[str, Document]:
    collection, path = f"{ROOT}/Managers", f"{ROOT}/Managers/bmc"
    return {
        collection: _collection(collection, "Manager", [path]),
        path: _resource(path, "#Manager.v1_5_0.Manager", "BMC", ManagerType="BMC", FirmwareVersion=firmware),
    }


def board_tree(sensors: Sequence[MockSensor], shape: Shape, firmware: str | None) -> Tree:
    collection = f"{ROOT}/Chassis"
    below = {
        collection: _collection(collection, "Chassis", [_CHASSIS]),
        **(_modern(sensors) if shape != "legacy" else {}),
        **(_legacy(sensors) if shape != "sensors" else {}),
        **(_managers(firmware) if firmware else {}),
    }

    def links(parent: str, *keys: str) -> dict[str, Any]:
        return {key: _link(path) for key in keys if (path := f"{parent}/{key}") in below}

    root = _resource(
        ROOT, "#ServiceRoot.v1_5_0.ServiceRoot", "Mock BMC", **links(ROOT, "Chassis", "Managers")
    )
    chassis = _resource(
        _CHASSIS, "#Chassis.v1_14_0.Chassis", "Chassis", **links(_CHASSIS, "Sensors", "Thermal", "Power")
    )
    return Tree({ROOT: root, _CHASSIS: chassis, **below})
