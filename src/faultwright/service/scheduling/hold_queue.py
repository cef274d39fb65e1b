"""Chooses a rig for each waiting hold, or says why it must wait. It uses no database and no clock."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from faultwright.protocol.restrictions import Bar
from faultwright.records.lab import Hold
from faultwright.store.lab.waiting_holds import Waiter


@dataclass(frozen=True)
class Holdable:
    """A listed rig, as the queue of holds sees it."""

    name: str
    host: str
    tags: Sequence[str] = ()
    hold: Hold | None = None
    run: str | None = None
    quarantine: str | None = None
    bars: Sequence[Bar] = ()
    """Those of other databases, or of other names for its equipment."""
    online: bool = True
    drained: bool = False
    runs_turn: bool = False
    """A hold has just ended, and a queued run gets the rig before the next one does."""
    hold_ids: Sequence[str] = ()
    """The holds that it has had."""

    @property
    def quarantined(self) -> bool:
        return bool(self.quarantine) or any(bar.needs_person for bar in self.bars)


@dataclass(frozen=True)
class Turn:
    """Either the rig that a waiter has now, or what completes the words "waiting for"."""

    rig: str | None = None
    waiting_for: str | None = None


class HoldQueue:
    def __init__(self, waiters: Sequence[Waiter], rigs: Sequence[Holdable]) -> None:
        """`waiters` are in order of arrival. A waiter stays one until its hold is granted."""
        self._waiters, self.rigs = waiters, {rig.name: rig for rig in rigs}
        waiting = {each.hold.id for each in waiters}
        self._holders = {rig.name: rig.hold for rig in rigs if rig.hold and rig.hold.id not in waiting}

    def turns(self) -> dict[str, Turn]:
        """For each waiter, by its id. None gets a rig that an earlier one could use when it comes free."""
        turns: dict[str, Turn] = {}
        ahead: Counter[str] = Counter()
        for waiter in self._waiters:
            hold = waiter.hold
            # The rig that a waiter already has comes first, so that it does not move while that is secured.
            asked = sorted(self.asked_for(hold), key=lambda rig: not (rig.hold and rig.hold.id == hold.id))
            unfit = {rig.name: self._unfit(waiter, rig) for rig in asked}
            in_use = {
                rig.name: self._in_use(hold, rig, ahead[rig.name]) for rig in asked if not unfit[rig.name]
            }
            if free := next((name for name, why in in_use.items() if not why), None):
                turns[hold.id] = Turn(rig=free)
                ahead[free] += 1
            else:
                reasons = [f"rig {name}, {why}" for name, why in (*in_use.items(), *unfit.items()) if why]
                turns[hold.id] = Turn(waiting_for="; or ".join(reasons[:3]) or "a rig that is listed")
                ahead.update(in_use.keys())
        return turns

    def asked_for(self, hold: Hold) -> list[Holdable]:
        return [rig for rig in self.rigs.values() if hold.asks_for(rig.name, rig.tags)]

    def next_for(self, rig: str) -> Waiter | None:
        """The first waiter that could use the rig."""
        return next((each for each in self._waiters if self.rigs[rig] in self._fit(each)), None)

    def is_drained_for(self, hold: Hold, rig: Holdable) -> bool:
        """A drained host finishes the holds that it has, and so those that are nested in them."""
        kept = (each.id for name, each in self._holders.items() if self.rigs[name].host == rig.host)
        return rig.drained and set(hold.within).isdisjoint(kept)

    def deadlock(self, waiter: Waiter) -> str | None:
        """Why a nested hold must not wait: no rig that it could use is sure to be given up before its own.

        A hold ends only once those nested in it have had their rigs. What the holds of another database
        wait for cannot be seen here, so they are assumed to wait for this one.
        """
        within = set(waiter.hold.within)
        if not within or not (fit := self._fit(waiter)):
            return None
        unseen = within.difference(*(rig.hold_ids for rig in self.rigs.values()))
        stuck = self._stuck()
        for rig in fit:
            holder = self._holders.get(rig.name)
            blocked = holder and not holder.ended_at and (unseen or (holder.id in stuck and within & stuck))
            if not blocked and not _rival(waiter.hold, rig):
                return None
        rig, holder = fit[0], self._holders.get(fit[0].name)
        if rival := _rival(waiter.hold, rig):
            return (
                f"rig {rig.name!r} {rival.reason}, and a nested hold does not wait for another state folder"
            )
        assert holder
        if holder.id in within:
            return f"rig {rig.name!r} is held by the hold that this one is nested in"
        if unseen:
            return (
                f"rig {rig.name!r} is held by {holder.by}, and a hold that is nested in one of another "
                "state folder does not wait for that"
            )
        return (
            f"rig {rig.name!r} is held by {holder.by}, who waits for a rig that this command holds, so "
            "neither could go on. Nest the holds of every job in the same order"
        )

    def _stuck(self) -> set[str]:
        """The ids of the holds that can never end, because their nested holds wait for each other's rigs."""
        stuck = {hold.id for hold in self._holders.values() if not hold.ended_at}
        while True:
            kept = {name for name, hold in self._holders.items() if hold.id in stuck}
            blocked = [
                each for each in self._waiters if (fit := self._fit(each)) and {r.name for r in fit} <= kept
            ]
            if (still := stuck & {id for each in blocked for id in each.hold.within}) == stuck:
                return stuck
            stuck = still

    def _fit(self, waiter: Waiter) -> list[Holdable]:
        return [rig for rig in self.asked_for(waiter.hold) if not self._unfit(waiter, rig)]

    def _unfit(self, waiter: Waiter, rig: Holdable) -> str | None:
        """Why the waiter would not take the rig even if it were free."""
        if rig.quarantined and not waiter.despite_quarantine:
            if rig.quarantine:
                remedy = f"Release it with: faultwright rigs release {rig.name}"
                return f"which is quarantined ({rig.quarantine}). {remedy}"
            return next(f"which {bar.reason}" for bar in rig.bars if bar.needs_person)
        if self.is_drained_for(waiter.hold, rig):
            return f"whose host {rig.host} is drained"
        if waiter.hold.tags and not rig.online:
            return f"whose host {rig.host} is offline"
        return None

    def _in_use(self, hold: Hold, rig: Holdable, ahead: int) -> str | None:
        """A hold that names its rig takes it while a run has it, and is granted when that run has ended."""
        others = f"{ahead} earlier {'hold waits' if ahead == 1 else 'holds wait'}"
        if holder := self._holders.get(rig.name):
            holds = f"which {holder.by} holds{' until its runs have ended' if holder.ended_at else ''}"
            return f"{holds}, and for which {others}" if ahead else holds
        if ahead:
            return f"for which {others}"
        if rival := _rival(hold, rig):
            return f"which {rival.reason}"
        if rig.run and hold.tags:
            return "which a run has"
        if rig.runs_turn and not rig.quarantined:
            return "which a queued run gets first"
        return None


def _rival(hold: Hold, rig: Holdable) -> Bar | None:
    return next((bar for bar in rig.bars if bar.hold and bar.hold not in hold.within), None)
