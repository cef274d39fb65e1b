"""Seeded histories of a model log: no old entry is given as new, and no new one is missed without a gap."""

import json
import random
from collections import Counter

from support.event_logs import EventLog, LoggingService

SEEDS, READINGS = range(100), 6


class Model:
    def __init__(self, seed, *, calm):
        self.random = pick = random.Random(seed)
        self.calm, self.boots, self.written = calm, 0, Counter()
        self.ids = pick.choice(["serial", "serial", "ring", "position", "time"])
        self.clock_restarts = pick.random() < 0.5
        self.log = EventLog(
            capacity=pick.choice([None, 40, 90] if calm else [None, 4, 12, 40, 90]),
            page_size=pick.choice([3, 7, 1000]),
            order=pick.choice(["oldest", "newest", "text"] if self.ids == "serial" else ["oldest", "newest"]),
            links_only=self.ids in ("serial", "ring") and pick.random() < 0.2,
        )
        if self.log.order == "text":
            self.log.page_size, self.log.links_only = 1000, False
        if calm and self.ids == "position":
            self.log.page_size = 7
        self.service, self.clock = LoggingService(self.log), 1_750_000_000
        for _ in range(pick.choice([10, 30, 85] if calm else [0, 1, 3, 30, 85])):
            self.add()

    def add(self, text=None):
        log, self.clock = self.log, self.clock + self.random.choice([1, 1, 2])
        id = {"ring": log.number % (log.capacity or 10_000), "time": self.clock}.get(self.ids, log.number) + 1
        log.add(text or self.random.choice("ab"), at=self.clock, Id=str(id))
        self.written[log.entries[-1]["Created"], log.entries[-1]["Message"]] += 1
        self._renumber()

    def reboot(self):
        self.boots += 1
        self.service.manager["LastResetTime"] = str(self.boots)
        self.clock = 0 if self.clock_restarts else self.clock
        self.add("boot")

    def resolve(self):
        if self.log.entries:
            at = self.random.randrange(len(self.log.entries))
            self.log.entries[at] = {**self.log.entries[at], "Resolved": True, "Modified": str(self.clock)}

    def burst(self):
        for _ in range(self.random.choice([5, 15, 45])):
            self.add()

    def pass_time(self):
        """An entry that is written and then cleared or deleted leaves no trace, so those steps come first."""
        steps = [self.add, self.add, self.resolve, *([] if self.calm else [self.burst])]
        if not self.calm and (chance := self.random.random()) < 0.2:
            self.log.clear()
            self.reboot()
        else:
            steps.append(self.reboot)
            # In a ring, a deletion would leave two entries at one address.
            if not self.calm and chance < 0.4 and len(self.log.entries) > 5 and self.ids != "ring":
                del self.log.entries[self.random.randrange(len(self.log.entries) - 3)]
                self._renumber()
        for step in self.random.choices(steps, k=self.random.randrange(4)):
            step()

    def read(self, cursor):
        """Now and then, entries arrive between its requests."""
        arrivals = self.random.choices([0, 1, 2], [6, 1, 1])[0] if self.ids != "position" else 0
        moments = [len(self.service.requests) + self.random.randrange(5, 14) for _ in range(arrivals)]
        self.service.on_request = lambda _: self.add() if len(self.service.requests) in moments else None
        return self.service.reader().read(json.loads(json.dumps(cursor)))

    def _renumber(self):
        if self.ids == "position":
            self.log.entries = [{**each, "Id": str(at)} for at, each in enumerate(self.log.entries, 1)]


def play(seed, *, calm):
    """Returns every gap. An entry that arrives during a reading may be given by that one or by the next."""
    model, gaps = Model(seed, calm=calm), []
    cursor, owed, excused = model.service.reader().read(None).cursor, Counter(), Counter()
    for _ in range(READINGS):
        model.written.clear()
        model.pass_time()
        due = owed + model.written
        model.written.clear()
        reading = model.read(cursor)
        given = Counter((each.time, each.text) for each in reading.entries)
        assert given <= due + model.written + excused, f"seed {seed}: an old entry"
        assert reading.gaps or due <= given, f"seed {seed}: a missed entry"
        late = model.written - (given - due)
        owed, excused = (Counter(), late) if reading.gaps else (late, Counter())
        cursor, gaps = reading.cursor, [*gaps, *reading.gaps]
        assert len(json.dumps(cursor)) < 700
    return gaps


def test_whatever_happens_no_entry_is_given_twice_or_missed_in_silence():
    gaps = sum(len(play(seed, calm=False)) for seed in SEEDS)
    assert 0.1 < gaps / (READINGS * len(SEEDS)) < 0.5


def test_a_log_that_only_grows_wraps_and_outlives_restarts_has_no_gap():
    assert {seed: gaps for seed in SEEDS if (gaps := play(seed, calm=True))} == {}
