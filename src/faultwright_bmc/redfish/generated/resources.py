"""What every made-up service is built from: resources, collections, a root and the OData documents."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from faultwright_bmc.redfish.links import path_of
from faultwright_bmc.redfish.serving.messages import SCHEMAS
from faultwright_bmc.redfish.serving.sessions import SESSION_TYPES, SESSIONS, session_service
from faultwright_bmc.redfish.source import ROOT, Document, Reply, Tree

CHASSIS_1 = f"{ROOT}/Chassis/1"
MANAGER = f"{ROOT}/Managers/bmc"
SYSTEM = f"{ROOT}/Systems/1"
MAKER = "Faultwright"
_METADATA = f"{ROOT}/$metadata"
_ROOT_SCHEMA = "ServiceRoot.v1_16_0"
_FEATURES = {
    "ExcerptQuery": False,
    "ExpandQuery": {"ExpandAll": True, "Levels": True, "Links": True, "MaxLevels": 6, "NoLinks": True},
    "FilterQuery": True,
    "OnlyMemberQuery": True,
    "SelectQuery": True,
}


def link(path: str) -> dict[str, Any]:
    return {"@odata.id": path}


def links(documents: Iterable[Document]) -> list[Document]:
    return [link(each["@odata.id"]) for each in documents]


def below(parent: str, *names: str) -> dict[str, Any]:
    """Links to the parent's subordinate resources, each of which has its property's name."""
    return {name: link(f"{parent}/{name}") for name in names}


def healthy(*, rollup: bool = False) -> Document:
    return {"State": "Enabled", "Health": "OK", **({"HealthRollup": "OK"} if rollup else {})}


def slot(kind: str, label: str, number: int) -> Document:
    return {"PartLocation": {"LocationType": kind, "ServiceLabel": label, "LocationOrdinalValue": number}}


def resource(path: str, schema: str, name: str, /, **properties: Any) -> Document:
    """`schema` has its version, as in `Fan.v1_5_0`."""
    kind = f"#{schema}.{schema.partition('.')[0]}"
    return {**link(path), "@odata.type": kind, "Id": path.rpartition("/")[2], "Name": name, **properties}


def element(array: str, position: int, name: str, /, **properties: Any) -> Document:
    """An object in an array. `array` is that array's URI, as in `.../Thermal#/Fans`."""
    return {**link(f"{array}/{position}"), "MemberId": str(position), "Name": name, **properties}


def collection(path: str, of: str, members: Sequence[Document], *, inline: bool = False) -> list[Document]:
    """The collection, followed by its members."""
    listing = {
        **link(path),
        "@odata.type": f"#{of}Collection.{of}Collection",
        "Name": f"{of} Collection",
        "Members@odata.count": len(members),
        "Members": list(members) if inline else links(members),
    }
    return [listing, *members]


def log_service(owner: str, key: str, name: str, messages: Sequence[str]) -> list[Document]:
    path = f"{owner}/LogServices/{key}"
    entries = [
        resource(
            f"{path}/Entries/{number}",
            "LogEntry.v1_15_0",
            f"Log Entry {number}",
            EntryType="Event",
            Severity="OK",
            Created=f"2025-01-06T09:0{number}:00+00:00",
            Message=message,
        )
        for number, message in enumerate(messages, 1)
    ]
    log = resource(
        path,
        "LogService.v1_4_0",
        name,
        ServiceEnabled=True,
        OverWritePolicy="WrapsWhenFull",
        MaxNumberOfRecords=512,
        **below(path, "Entries"),
    )
    return [
        *collection(f"{owner}/LogServices", "LogService", [log]),
        *collection(f"{path}/Entries", "LogEntry", entries, inline=True),
    ]


def service(name: str, documents: Iterable[Document]) -> Tree:
    """The documents, under a root that links those directly below it."""
    by_path = {each["@odata.id"]: each for each in (*documents, session_service(SESSIONS))}
    tops = {path.rpartition("/")[2]: path for path in by_path if path.rpartition("/")[0] == ROOT}
    root = resource(
        ROOT,
        _ROOT_SCHEMA,
        name,
        Id="RootService",
        RedfishVersion="1.17.0",
        UUID="6f1c2a54-8b3e-4d7a-9c05-2e4b7d91a3f8",
        ProtocolFeaturesSupported=_FEATURES,
        **below(ROOT, *tops),
        Links={"Sessions": link(SESSIONS)},
    )
    entry_points = {"Service": f"{ROOT}/", **tops, "Sessions": SESSIONS}
    odata = {
        "@odata.context": _METADATA,
        "value": [{"name": name, "kind": "Singleton", "url": url} for name, url in entry_points.items()],
    }
    return _Described({ROOT: root, f"{ROOT}/odata": odata, **by_path})


class _Described(Tree):
    """A tree that also serves `$metadata`, which is XML."""

    def reply(self, link: str) -> Reply:
        if path_of(link).replace("%24", "$") != _METADATA:
            return super().reply(link)
        kinds = (each["@odata.type"] for each in self.documents.values() if "@odata.type" in each)
        return Reply(
            200, raw=_metadata([*kinds, *SESSION_TYPES]), headers={"Content-Type": "application/xml"}
        )


def _metadata(kinds: Iterable[object]) -> bytes:
    namespaces = {"RedfishExtensions.v1_0_0", "Resource", "Resource.v1_0_0"}
    for kind in kinds:
        # A sensor's `extra` may replace its type with anything.
        if found := re.fullmatch(r"#((\w+)(\.v\w+)?)\.\w+", str(kind)):
            namespaces |= {found[1], found[2]}
    references = "".join(
        f'<edmx:Reference Uri="{SCHEMAS}/{schema}_v1.xml">{"".join(map(_include, own))}</edmx:Reference>\n'
        for schema, own in groupby(sorted(namespaces), lambda each: each.partition(".")[0])
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">\n'
        f"{references}<edmx:DataServices>"
        '<Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="Service">'
        f'<EntityContainer Name="Service" Extends="{_ROOT_SCHEMA}.ServiceContainer"/>'
        "</Schema></edmx:DataServices>\n</edmx:Edmx>\n"
    ).encode()


def _include(namespace: str) -> str:
    alias = ' Alias="Redfish"' if namespace.startswith("RedfishExtensions") else ""
    return f'<edmx:Include Namespace="{namespace}"{alias}/>'
