"""A whole healthy server, with a few parts of each kind. Every name and number in it is made up."""

from collections.abc import Sequence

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
    log_service,
    resource,
    service,
    slot,
)
from faultwright_bmc.redfish.generated.sensors import Shape
from faultwright_bmc.redfish.generated.server_chassis import chassis_documents
from faultwright_bmc.redfish.source import ROOT, Document, Tree

_STORAGE = f"{SYSTEM}/Storage/1"
_BIOS, _FIRMWARE = "2.3.1", "1.8.0"
_DRIVE_BYTES = 960_000_000_000


def server_tree(shape: Shape, firmware: str | None) -> Tree:
    drives = [_drive(number) for number in (1, 2)]
    return service(
        "Faultwright Server",
        [
            *chassis_documents(shape, drives),
            *_system(),
            *_storage(drives),
            *_manager(firmware or _FIRMWARE),
            *_firmware_inventory(firmware or _FIRMWARE),
        ],
    )


def _system() -> list[Document]:
    processors = [_processor(number) for number in (1, 2)]
    modules = [_memory(number, bank) for number, bank in enumerate("AB", 1)]
    system = resource(
        SYSTEM,
        "ComputerSystem.v1_20_0",
        "Host System",
        SystemType="Physical",
        Manufacturer=MAKER,
        Model="FW-200",
        SerialNumber="FWSY0001",
        UUID="0b7e6c1d-52a9-4f38-8d64-c3a1f09e7b25",
        HostName="server-1",
        BiosVersion=_BIOS,
        PowerState="On",
        Status=healthy(rollup=True),
        ProcessorSummary={"Count": len(processors), "Model": processors[0]["Model"]},
        MemorySummary={"TotalSystemMemoryGiB": sum(each["CapacityMiB"] for each in modules) // 1024},
        **below(SYSTEM, "Processors", "Memory", "Storage", "LogServices"),
        **below(SYSTEM, "NetworkInterfaces", "EthernetInterfaces"),
        Links={"Chassis": [link(CHASSIS_1)], "ManagedBy": [link(MANAGER)]},
    )
    return [
        *collection(f"{ROOT}/Systems", "ComputerSystem", [system]),
        *collection(f"{SYSTEM}/Processors", "Processor", processors),
        *collection(f"{SYSTEM}/Memory", "Memory", modules),
        *_network(),
        *log_service(
            SYSTEM, "SEL", "System Event Log", ["The event log was cleared.", "The host was powered on."]
        ),
    ]


def _processor(number: int) -> Document:
    return resource(
        f"{SYSTEM}/Processors/CPU{number}",
        "Processor.v1_18_0",
        f"CPU {number}",
        Socket=f"CPU {number}",
        ProcessorType="CPU",
        ProcessorArchitecture="x86",
        InstructionSet="x86-64",
        Manufacturer=MAKER,
        Model="FW-C16",
        MaxSpeedMHz=3200,
        TotalCores=16,
        TotalThreads=32,
        Status=healthy(),
    )


def _memory(socket: int, bank: str) -> Document:
    return resource(
        f"{SYSTEM}/Memory/DIMM{bank}1",
        "Memory.v1_17_0",
        f"DIMM {bank}1",
        DeviceLocator=f"DIMM {bank}1",
        MemoryLocation={"Socket": socket, "Channel": 1, "Slot": 1},
        MemoryType="DRAM",
        MemoryDeviceType="DDR5",
        CapacityMiB=32768,
        OperatingSpeedMhz=4800,
        Manufacturer=MAKER,
        PartNumber="FW-M32",
        SerialNumber=f"FWMM000{socket}",
        Status=healthy(),
    )


def _drive(number: int) -> Document:
    return resource(
        f"{_STORAGE}/Drives/{number}",
        "Drive.v1_17_0",
        f"Drive {number}",
        Manufacturer=MAKER,
        Model="FW-D960",
        SerialNumber=f"FWDR000{number}",
        Revision="3.0",
        MediaType="SSD",
        Protocol="SAS",
        CapacityBytes=_DRIVE_BYTES,
        FailurePredicted=False,
        PredictedMediaLifeLeftPercent=98,
        PhysicalLocation=slot("Bay", f"Drive {number}", number),
        Status=healthy(),
        Links={"Chassis": link(CHASSIS_1), "Volumes": [link(f"{_STORAGE}/Volumes/1")]},
    )


def _storage(drives: Sequence[Document]) -> list[Document]:
    controller = element(
        f"{_STORAGE}#/StorageControllers",
        0,
        "RAID Controller",
        Manufacturer=MAKER,
        Model="FW-R8",
        SerialNumber="FWRC0001",
        FirmwareVersion="5.2",
        SupportedRAIDTypes=["RAID0", "RAID1"],
        Status=healthy(),
    )
    volume = resource(
        f"{_STORAGE}/Volumes/1",
        "Volume.v1_9_0",
        "Boot Volume",
        RAIDType="RAID1",
        CapacityBytes=_DRIVE_BYTES,
        Status=healthy(),
        Links={"Drives": links(drives)},
    )
    storage = resource(
        _STORAGE,
        "Storage.v1_9_0",
        "Local Storage",
        StorageControllers=[controller],
        Drives=links(drives),
        **below(_STORAGE, "Volumes"),
        Status=healthy(rollup=True),
    )
    return [
        *collection(f"{SYSTEM}/Storage", "Storage", [storage]),
        *collection(f"{_STORAGE}/Volumes", "Volume", [volume]),
        *drives,
    ]


def _network() -> list[Document]:
    adapter = resource(
        f"{CHASSIS_1}/NetworkAdapters/NIC1",
        "NetworkAdapter.v1_9_0",
        "NIC 1",
        Manufacturer=MAKER,
        Model="FW-N25",
        SerialNumber="FWNA0001",
        Controllers=[{"FirmwarePackageVersion": "22.1"}],
        Status=healthy(),
    )
    interface = resource(
        f"{SYSTEM}/NetworkInterfaces/NIC1",
        "NetworkInterface.v1_2_0",
        "Network Interface",
        Links={"NetworkAdapter": link(adapter["@odata.id"])},
    )
    port = resource(
        f"{SYSTEM}/EthernetInterfaces/eth0",
        "EthernetInterface.v1_9_0",
        "eth0",
        InterfaceEnabled=True,
        LinkStatus="LinkUp",
        SpeedMbps=25000,
        FullDuplex=True,
        AutoNeg=True,
        MACAddress="02:00:00:00:00:01",
        Status=healthy(),
    )
    return [
        *collection(f"{CHASSIS_1}/NetworkAdapters", "NetworkAdapter", [adapter]),
        *collection(f"{SYSTEM}/NetworkInterfaces", "NetworkInterface", [interface]),
        *collection(f"{SYSTEM}/EthernetInterfaces", "EthernetInterface", [port]),
    ]


def _manager(firmware: str) -> list[Document]:
    manager = resource(
        MANAGER,
        "Manager.v1_18_0",
        "BMC",
        ManagerType="BMC",
        Model="FW-B1",
        FirmwareVersion=firmware,
        PowerState="On",
        Status=healthy(),
        **below(MANAGER, "LogServices"),
        Links={"ManagerForServers": [link(SYSTEM)], "ManagerForChassis": [link(CHASSIS_1)]},
    )
    return [
        *collection(f"{ROOT}/Managers", "Manager", [manager]),
        *log_service(MANAGER, "Log", "Manager Log", ["The manager has started."]),
    ]


def _firmware_inventory(firmware: str) -> list[Document]:
    path = f"{ROOT}/UpdateService"
    images = [
        resource(
            f"{path}/FirmwareInventory/{name}",
            "SoftwareInventory.v1_9_0",
            f"{name} Firmware",
            Version=version,
            Updateable=False,
        )
        for name, version in (("BMC", firmware), ("BIOS", _BIOS))
    ]
    updates = resource(path, "UpdateService.v1_11_0", "Update Service", **below(path, "FirmwareInventory"))
    return [updates, *collection(f"{path}/FirmwareInventory", "SoftwareInventory", images)]
