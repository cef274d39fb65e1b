"""The whole server's chassis: its cooling and power, in the legacy resources and in the current ones."""

from collections.abc import Sequence
from typing import Any

from faultwright_bmc.redfish.generated.resources import (
    CHASSIS_1,
    MAKER,
    MANAGER,
    SYSTEM,
    below,
    collection,
    element,
    healthy,
    link,
    links,
    resource,
    slot,
)
from faultwright_bmc.redfish.generated.sensors import (
    POWER,
    SENSORS,
    THERMAL,
    MockSensor,
    Shape,
    legacy_elements,
    sensor_resource,
)
from faultwright_bmc.redfish.source import CHASSIS, Document

_COOLING, _POWERING = f"{CHASSIS_1}/ThermalSubsystem", f"{CHASSIS_1}/PowerSubsystem"
_SUPPLIES = (1, 2)


def _sensor(name: str, reading: float, units: str, context: str, **limits: float) -> MockSensor:
    given = {"name": name, "reading": reading, "units": units, "extra": {"PhysicalContext": context}}
    return MockSensor.model_validate(given | limits)


_FANS = [
    _sensor(f"Fan {number}", rpm, "RPM", "Fan", lower_warning=1800, lower_critical=1200)
    for number, rpm in enumerate((6480, 6360, 6600, 6420), 1)
]
_INLET, _EXHAUST, *_ = _TEMPERATURES = [
    _sensor("Inlet Temp", 23, "Cel", "Intake", upper_warning=40, upper_critical=45),
    _sensor("Exhaust Temp", 37, "Cel", "Exhaust", upper_warning=70, upper_critical=75),
    _sensor("Socket 1 Temp", 52, "Cel", "CPU", upper_warning=88, upper_critical=95),
    _sensor("Socket 2 Temp", 49, "Cel", "CPU", upper_warning=88, upper_critical=95),
]
_VOLTAGES = [
    _sensor("12V Rail", 12.1, "V", "SystemBoard", lower_critical=10.8, upper_critical=13.2),
    _sensor("5V Rail", 5.02, "V", "SystemBoard", lower_critical=4.5, upper_critical=5.5),
]
_DRAW = _sensor("Total Power", 348, "W", "Chassis", upper_warning=720, upper_critical=790)


def chassis_documents(shape: Shape, drives: Sequence[Document]) -> list[Document]:
    documents, views = [], []
    if shape != "sensors":
        documents += [_thermal(), _power()]
        views += ["Thermal", "Power"]
    if shape != "legacy":
        documents += [*_sensors(), *_thermal_subsystem(), *_power_subsystem(), _environment()]
        views += ["Sensors", "ThermalSubsystem", "PowerSubsystem", "EnvironmentMetrics"]
    chassis = resource(
        CHASSIS_1,
        "Chassis.v1_23_0",
        "Main Chassis",
        ChassisType="RackMount",
        Manufacturer=MAKER,
        Model="FW-200",
        SerialNumber="FWCH0001",
        PowerState="On",
        Status=healthy(rollup=True),
        **below(CHASSIS_1, "NetworkAdapters", *views),
        Links={"ComputerSystems": [link(SYSTEM)], "ManagedBy": [link(MANAGER)], "Drives": links(drives)},
    )
    return [*collection(CHASSIS, "Chassis", [chassis]), *documents]


def _thermal() -> Document:
    fans = legacy_elements("Fans", _FANS)
    return resource(
        THERMAL,
        "Thermal.v1_7_0",
        "Thermal",
        Temperatures=legacy_elements("Temperatures", _TEMPERATURES),
        Fans=fans,
        Redundancy=[_legacy_redundancy(THERMAL, "Fan Redundancy", fans)],
    )


def _power() -> Document:
    supplies = [
        element(
            f"{POWER}#/PowerSupplies",
            position,
            f"Power Supply {number}",
            **_supply(number),
            LineInputVoltage=230,
            LastPowerOutputWatts=160 + 4 * number,
        )
        for position, number in enumerate(_SUPPLIES)
    ]
    draw = element(
        f"{POWER}#/PowerControl",
        0,
        _DRAW.name,
        PowerConsumedWatts=_DRAW.reading,
        PowerCapacityWatts=800,
        Status=healthy(),
    )
    return resource(
        POWER,
        "Power.v1_7_0",
        "Power",
        PowerControl=[draw],
        Voltages=legacy_elements("Voltages", _VOLTAGES),
        PowerSupplies=supplies,
        Redundancy=[_legacy_redundancy(POWER, "Supply Redundancy", supplies)],
    )


def _supply(number: int) -> dict[str, Any]:
    """What both schemas say of a power supply."""
    return {
        "Manufacturer": MAKER,
        "Model": "FW-PS800",
        "SerialNumber": f"FWPS000{number}",
        "FirmwareVersion": "1.4",
        "PowerSupplyType": "AC",
        "PowerCapacityWatts": 800,
        "Location": slot("Bay", f"PSU {number}", number),
        "Status": healthy(),
    }


def _legacy_redundancy(path: str, name: str, members: Sequence[Document]) -> Document:
    return element(
        f"{path}#/Redundancy",
        0,
        name,
        Mode="N+m",
        MinNumNeeded=len(members) - 1,
        MaxNumSupported=len(members),
        RedundancySet=links(members),
        Status=healthy(),
    )


def _redundancy(members: Sequence[Document]) -> Document:
    return {
        "RedundancyType": "NPlusM",
        "MinNeededInGroup": len(members) - 1,
        "MaxSupportedInGroup": len(members),
        "RedundancyGroup": links(members),
        "Status": healthy(),
    }


def _path(parent: str, sensor: MockSensor) -> str:
    return f"{parent}/{sensor.name.replace(' ', '')}"


def _excerpt(sensor: MockSensor, key: str = "Reading") -> dict[str, Any]:
    return {"DataSourceUri": _path(SENSORS, sensor), key: sensor.reading}


def _sensors() -> list[Document]:
    fans = [
        sensor_resource(_path(SENSORS, each), each, RelatedItem=[link(_path(f"{_COOLING}/Fans", each))])
        for each in _FANS
    ]
    others = [sensor_resource(_path(SENSORS, each), each) for each in (*_TEMPERATURES, *_VOLTAGES, _DRAW)]
    return collection(SENSORS, "Sensor", fans + others)


def _thermal_subsystem() -> list[Document]:
    fans = [
        resource(
            _path(f"{_COOLING}/Fans", each),
            "Fan.v1_5_0",
            each.name,
            PhysicalContext="Fan",
            SpeedPercent=_excerpt(each, "SpeedRPM"),
            Location=slot("Bay", each.name, number),
            Status=healthy(),
        )
        for number, each in enumerate(_FANS, 1)
    ]
    subsystem = resource(
        _COOLING,
        "ThermalSubsystem.v1_3_0",
        "Thermal Subsystem",
        **below(_COOLING, "Fans", "ThermalMetrics", "LeakDetection"),
        FanRedundancy=[_redundancy(fans)],
        Status=healthy(rollup=True),
    )
    metrics = resource(
        f"{_COOLING}/ThermalMetrics",
        "ThermalMetrics.v1_3_0",
        "Thermal Metrics",
        TemperatureSummaryCelsius={"Intake": _excerpt(_INLET), "Exhaust": _excerpt(_EXHAUST)},
        TemperatureReadingsCelsius=[{**_excerpt(each), "DeviceName": each.name} for each in _TEMPERATURES],
    )
    return [subsystem, metrics, *collection(f"{_COOLING}/Fans", "Fan", fans), *_leak_detection()]


def _leak_detection() -> list[Document]:
    path = f"{_COOLING}/LeakDetection"
    detector = resource(
        f"{path}/LeakDetectors/ColdPlate",
        "LeakDetector.v1_1_0",
        "Cold Plate Leak Detector",
        LeakDetectorType="Moisture",
        DetectorState="OK",
        Status=healthy(),
    )
    detection = resource(
        path,
        "LeakDetection.v1_0_0",
        "Leak Detection",
        **below(path, "LeakDetectors"),
        Status=healthy(rollup=True),
    )
    return [detection, *collection(f"{path}/LeakDetectors", "LeakDetector", [detector])]


def _power_subsystem() -> list[Document]:
    path = f"{_POWERING}/PowerSupplies"
    supplies = [
        resource(f"{path}/PSU{number}", "PowerSupply.v1_5_0", f"Power Supply {number}", **_supply(number))
        for number in _SUPPLIES
    ]
    subsystem = resource(
        _POWERING,
        "PowerSubsystem.v1_1_0",
        "Power Subsystem",
        CapacityWatts=800,
        PowerSupplies=link(path),
        PowerSupplyRedundancy=[_redundancy(supplies)],
        Status=healthy(rollup=True),
    )
    return [subsystem, *collection(path, "PowerSupply", supplies)]


def _environment() -> Document:
    return resource(
        f"{CHASSIS_1}/EnvironmentMetrics",
        "EnvironmentMetrics.v1_3_0",
        "Environment Metrics",
        TemperatureCelsius=_excerpt(_INLET),
        PowerWatts=_excerpt(_DRAW),
        FanSpeedsPercent=[{**_excerpt(each, "SpeedRPM"), "DeviceName": each.name} for each in _FANS],
    )
