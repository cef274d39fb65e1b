"""Says in plain words what sort of thing a document describes."""

import re

from faultwright_bmc.redfish.index import Element, Sensor
from faultwright_bmc.redfish.source import Document

_SCHEMAS = {
    "ComputerSystem": "system",
    "SimpleStorage": "storage",
    "Device": "drive",
    "PowerControl": "power",
}
_READING_TYPES = {"Rotational": "fan", "Percent": "percentage"}
_UNITS = {"Cel": "temperature", "RPM": "fan", "V": "voltage", "A": "current", "W": "power"}
_WORD = re.compile(r"PCIe|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def schema_of(document: Document, key: str) -> str:
    """Such as `PowerSupply`: from the document's type, or else from the property that leads to it."""
    if name := str(document.get("@odata.type") or "").rpartition(".")[2]:
        return name
    return key if key == "Chassis" else re.sub(r"ies$", "y", key).removesuffix("s")


def kind_of_schema(schema: str) -> str:
    words = (each.lower() if each[1:].islower() else each for each in _WORD.findall(schema))
    return _SCHEMAS.get(schema) or " ".join(words) or "part"


def kind_of_sensor(sensor: Sensor) -> str:
    arrays = [
        kind_of_schema(schema_of({}, each.array)) for each in sensor.places if isinstance(each, Element)
    ]
    if whole := next((each for each in arrays if each in ("fan", "power supply")), None):
        return whole
    if isinstance(reading_type := sensor.document.get("ReadingType"), str):
        quantity = "Energy" if reading_type.startswith("Energy") else reading_type
        return _READING_TYPES.get(quantity) or kind_of_schema(quantity)
    return _UNITS.get(str(sensor.document.get("ReadingUnits"))) or next(iter(arrays), "sensor")
