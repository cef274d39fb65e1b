"""What firmware logs when the condition of a part changes.

The ids, severities and arguments are those of OpenBMC's registry and of DMTF's `ResourceEvent`.
"""

from collections.abc import Iterator

from faultwright.vertical import Model, show_number
from faultwright_bmc.redfish.parts.states import health_of, is_pulled
from faultwright_bmc.redfish.readings import reading_of, thresholds_of
from faultwright_bmc.redfish.source import Document, within

_OPENBMC, _RESOURCE = "OpenBMC.0.5", "ResourceEvent.1.3"
_SLOTS = {"fan": ("Fan", "OK"), "power supply": ("PowerSupply", "Warning")}
"""How each kind's own messages begin, and how severe its removal is."""
_GROUPS = {"fan": "Fan", "power supply": "PowerUnit"}
_SUPPLY_HEALTH = {
    "Critical": ("PowerSupplyFailed", "PowerSupplyRecovered", "has failed"),
    "Warning": ("PowerSupplyFailurePredicted", "PowerSupplyPredictedFailureRecovered", "is expected to fail"),
}


class Message(Model):
    id: str
    severity: str
    text: str
    arguments: list[str]
    origin: str


class Condition(Model):
    """All that firmware watches of a part, or of a redundant group of parts."""

    name: str
    kind: str
    origin: str
    present: bool = True
    state: str | None = None
    health: str | None = None
    power: str | None = None
    reading: float | None = None
    crossed: tuple[str, str, float] | None = None
    """The level, side and value of the limit that explains its health."""
    redundant: bool = True

    def seen_as(self, view: Document | None) -> "Condition":
        if view is None or is_pulled(view):
            return Condition(name=self.name, kind=self.kind, origin=self.origin, present=False)
        state, power = within(view, "Status").get("State"), view.get("PowerState")
        return Condition(
            name=self.name,
            kind=self.kind,
            origin=self.origin,
            state=state if isinstance(state, str) else None,
            health=health_of(view),
            power=power if isinstance(power, str) else None,
            reading=reading_of(view),
            crossed=_crossed(view),
        )


def messages_between(was: Condition, now: Condition, healthy: Condition) -> list[Message]:
    """A part that is put back starts from its `healthy` condition."""
    said = [_presence(now)] if was.present != now.present else []
    if now.present:
        said += _changes(was if was.present else healthy, now)
    return [
        Message(id=id, severity=severity, text=text, arguments=arguments, origin=now.origin)
        for id, severity, text, *arguments in said
    ]


def _crossed(view: Document) -> tuple[str, str, float] | None:
    """A reading alone is not logged. Firmware that had noticed it would have changed the health too."""
    health, reading = health_of(view) or "", reading_of(view)
    levels = {"Critical": ("critical", "fatal"), "Warning": ("warning",)}.get(health, ())
    for which, limit in thresholds_of(view).items():
        high = which.startswith("upper")
        if reading is not None and which.endswith(levels) and (reading > limit if high else reading < limit):
            return health, "High" if high else "Low", limit
    return None


def _presence(now: Condition) -> tuple[str, ...]:
    text = f"{now.name} was {'inserted' if now.present else 'removed'}."
    if now.kind not in _SLOTS:
        return f"{_RESOURCE}.Resource{'Created' if now.present else 'Removed'}", "OK", text
    word, severity = _SLOTS[now.kind]
    if now.present:
        return f"{_OPENBMC}.{word}Inserted", "OK", text, now.name
    return f"{_OPENBMC}.{word}Removed", severity, text, now.name


def _changes(was: Condition, now: Condition) -> Iterator[tuple[str, ...]]:
    name = now.name
    if now.state and was.state != now.state:
        yield f"{_RESOURCE}.ResourceStateChanged", "OK", f"{name} is now {now.state}.", name, now.state
    if now.power in ("On", "Off") and was.power != now.power:
        yield (
            f"{_RESOURCE}.ResourcePowered{now.power}",
            "OK",
            f"{name} was powered {now.power.lower()}.",
            name,
        )
    left, entered = (each.crossed and each.crossed[:2] for each in (was, now))
    if was.crossed and left != entered and now.reading is not None:
        yield _threshold(now, *was.crossed, back=True)
    if now.crossed and left != entered:
        yield _threshold(now, *now.crossed, back=False)
    if was.health != now.health and not (entered or (left and now.health == "OK")):
        yield from _health(was, now)
    if was.redundant != now.redundant and now.kind in _GROUPS:
        word, severity = ("Regained", "OK") if now.redundant else ("Lost", "Warning")
        text = f"The {now.kind} group is {'redundant again' if now.redundant else 'no longer redundant'}."
        yield f"{_OPENBMC}.{_GROUPS[now.kind]}Redundancy{word}", severity, text


def _threshold(now: Condition, level: str, side: str, limit: float, *, back: bool) -> tuple[str, ...]:
    rises = (side == "High") != back
    assert now.reading is not None
    reading, threshold = show_number(now.reading, 10), show_number(limit, 10)
    where = f"{'back ' if back else ''}{'above' if rises else 'below'}"
    return (
        f"{_OPENBMC}.SensorThreshold{level}{side}Going{'High' if rises else 'Low'}",
        "OK" if back else level,
        f"{now.name} reads {reading}, {where} its {level.lower()} threshold of {threshold}.",
        *(now.name, reading, threshold),
    )


def _health(was: Condition, now: Condition) -> Iterator[tuple[str, ...]]:
    name, health = now.name, now.health
    if health in ("OK", "Warning", "Critical"):
        yield (
            f"{_RESOURCE}.ResourceStatusChanged{health}",
            health,
            f"{name} has the health {health}.",
            name,
            health,
        )
    if now.kind == "power supply" and health in _SUPPLY_HEALTH:
        id, _, words = _SUPPLY_HEALTH[health]
        yield f"{_OPENBMC}.{id}", "Warning", f"{name} {words}.", name
    elif now.kind == "power supply" and health == "OK" and was.health in _SUPPLY_HEALTH:
        yield f"{_OPENBMC}.{_SUPPLY_HEALTH[was.health][1]}", "OK", f"{name} has recovered.", name
