"""The documents of a one-chassis Redfish service, built from a list of sensors."""

from collections.abc import Sequence

from faultwright_bmc.redfish.generated.resources import (
    CHASSIS_1,
    MANAGER,
    below,
    collection,
    log_service,
    resource,
    service,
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
from faultwright_bmc.redfish.source import CHASSIS, ROOT, Document, Tree


def board_tree(
    sensors: Sequence[MockSensor], shape: Shape, firmware: str | None, *, log: bool = False
) -> Tree:
    documents, views = [], []
    if shape != "legacy":
        members = [sensor_resource(f"{SENSORS}/s{number}", each) for number, each in enumerate(sensors)]
        documents += collection(SENSORS, "Sensor", members)
        views += ["Sensors"]
    if shape != "sensors":
        documents += _legacy(sensors)
        views += ["Thermal", "Power"]
    if firmware or log:
        more = {"FirmwareVersion": firmware} if firmware else {}
        if log:
            more |= below(MANAGER, "LogServices")
            documents += log_service(MANAGER, "EventLog", "Event Log", ["The manager has started."])
        manager = resource(MANAGER, "Manager.v1_5_0", "BMC", ManagerType="BMC", **more)
        documents += collection(f"{ROOT}/Managers", "Manager", [manager])
    chassis = resource(
        CHASSIS_1, "Chassis.v1_14_0", "Chassis", ChassisType="RackMount", **below(CHASSIS_1, *views)
    )
    return service("Mock BMC", [*collection(CHASSIS, "Chassis", [chassis]), *documents])


def _legacy(sensors: Sequence[MockSensor]) -> list[Document]:
    fans = legacy_elements("Fans", [each for each in sensors if each.units == "RPM"])
    volts = legacy_elements("Voltages", [each for each in sensors if each.units == "V"])
    rest = legacy_elements("Temperatures", [each for each in sensors if each.units not in ("RPM", "V")])
    return [
        resource(THERMAL, "Thermal.v1_7_0", "Thermal", Temperatures=rest, Fans=fans),
        resource(POWER, "Power.v1_7_0", "Power", Voltages=volts),
    ]
