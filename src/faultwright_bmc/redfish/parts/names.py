"""Gives each part a name of its own, and lists the other names that a monitor may print for it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from faultwright_bmc.redfish.parts.views import View, label_on
from faultwright_bmc.redfish.readings import NAME_KEYS
from faultwright_bmc.redfish.source import within

_NAMING_KEYS = (*NAME_KEYS, "Id", "MemberId", "DeviceLocator", "SocketLocator", "Socket")
_CALLED_BY_MODEL = ("network adapter", "processor", "storage controller")
_GENERIC_WORDS = frozenset(
    {
        *("system", "computer", "manager", "chassis", "processor", "cpu", "memory", "dimm", "slot", "module"),
        *("storage", "controller", "drive", "disk", "volume", "power", "supply", "fan", "sensor", "port"),
        *("self", "default", "unknown", "none", "n/a", "ok", "warning", "critical", "status", "enabled"),
    }
)


def is_distinctive(name: str, kind: str) -> bool:
    """False for a bare number, and for words that any line about such a part may hold."""
    words = set(name.casefold().split())
    generic = words <= _GENERIC_WORDS.union(kind.casefold().split()) and len(words) < 3
    return len(name) > 1 and any(map(str.isalpha, name)) and not generic


def unique_names(views: Sequence[View], taken: Collection[str]) -> list[str]:
    """For each view, the best name that no other has. If all else fails, that is its address."""
    choices, used = {view: _choices(view) for view in views}, set(taken)
    names: dict[View, str] = {}
    for wishes in zip(*choices.values(), strict=True):
        wanted = {view: each for view, each in zip(views, wishes, strict=True) if each and view not in names}
        times = Counter(wanted.values())
        names.update({view: each for view, each in wanted.items() if times[each] == 1 and each not in used})
        used.update(wanted.values())
    return [names.get(view, view.place.address) for view in views]


def printed_names(views: Sequence[View], kind: str) -> Iterator[str]:
    for view in views:
        texts = (view.document.get(key) for key in _NAMING_KEYS)
        yield from (each.strip() for each in (*texts, label_on(view.document)) if isinstance(each, str))
        if kind == "power supply":
            yield f"Power supply {view.position + 1}"
            slot = within(within(view.document, "Location"), "PartLocation")
            if slot.get("LocationType") and (number := slot.get("LocationOrdinalValue")) is not None:
                yield f"Power supply {slot['LocationType']} {number}"
        if str(view.document.get("Name")).isdigit():
            yield f"{_capitalised(kind)} {view.document['Name']}"


def unique_models(views: Sequence[View]) -> dict[View, str]:
    """A monitor may call a card or a processor by its model, which is a name if no other part has it."""
    models = {view: each.strip() for view in views if isinstance(each := view.document.get("Model"), str)}
    times = Counter(models.values())
    return {view: each for view, each in models.items() if times[each] == 1 and view.kind in _CALLED_BY_MODEL}


def _choices(view: View) -> list[str | None]:
    """Its `Name`, its `Id` or label, and then its `Id` with its kind or with what it is a part of."""
    document, kind = view.document, view.kind

    def first(*names: object) -> str | None:
        texts = (each.strip() for each in names if isinstance(each, str))
        return next((each for each in texts if is_distinctive(each, kind)), None)

    identity = str(document.get("Id") or view.position + 1)
    own = first(identity) or f"{_capitalised(kind)} {identity}"
    above, parents = view.holder.parent if view.holder.document is document else view.holder, []
    while above:
        parents.append(str(above.document.get("Id") or above.path.rpartition("/")[2]))
        above = above.parent
    return [
        first(document.get("Name")),
        first(
            document.get("Id"), document.get("DeviceLocator"), label_on(document), document.get("MemberId")
        ),
        f"{_capitalised(kind)} {identity}",
        " ".join([*parents[:1], own]),
        " ".join([*reversed(parents), own]),
    ]


def _capitalised(kind: str) -> str:
    return kind[:1].upper() + kind[1:]
