"""One judgement: has promtool evaluate the rules over the latest change of state, and reports the alerts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, pairwise

from faultwright.vertical import (
    UNNAMED,
    Answer,
    Call,
    Case,
    Detector,
    Finding,
    Refusal,
    Report,
    show_duration,
)
from faultwright_host.prometheus import silence
from faultwright_host.prometheus.capture import Capture, spelt
from faultwright_host.prometheus.horizon import timeline_for
from faultwright_host.prometheus.naming import Injection, subjects
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.promtool.evaluation import Alert, Evaluation, TooManySamples
from faultwright_host.prometheus.rules.alerts import AlertRule, rule_set
from faultwright_host.prometheus.timeline import Timeline
from faultwright_host.prometheus.transition import Transition

_AT_ONCE = 4
_MOST_CHANGES = 20


class Judgement:
    """Each state outlasts all that a rule can remember, so only the last two states can decide what fires."""

    def __init__(self, case: Case[Options]) -> None:
        self._case, self._options, self._rules = case, case.options, rule_set(case.configs)
        paths = case.captures
        captures = [Capture.read(paths[-1])]
        # Earlier captures only say what each standing fault changed, so none before the first is needed.
        while len(captures) < len(paths) and (captures[0].faults or len(captures) == 1):
            captures.insert(0, Capture.read(paths[-len(captures) - 1]))
        self._captures, self._last = captures, captures[-1]
        self._target = self._options.target_labels(self._last.job)
        self._untested: dict[AlertRule, str] = {}

    def answer(self, call: Call) -> Answer:
        self._require_one_exporter()
        considered = [
            each for each in self._rules.alerts if not self._case.only_new or self._is_touched(each)
        ]
        sharing: dict[Timeline, list[AlertRule]] = defaultdict(list)
        for each in considered:
            if isinstance(timeline := timeline_for(each, self._options), str):
                self._untested[each] = timeline
            else:
                sharing[timeline].append(each)
        alerts = self._evaluated(sharing, call)
        alerts = [each for each in alerts if each.after is not None or not self._case.only_new]
        firing = {each.rule for each in alerts}
        detectors = tuple(self._detector(each, fired=each in firing) for each in considered)
        report = Report(
            findings=(*self._findings(alerts), *_notes(detectors)),
            checked=None if self._case.only_new else sum(map(_could_fire, detectors)),
            detectors=detectors,
            changes=self._changes(),
        )
        return Answer(1 if alerts else 0, report)

    @cached_property
    def _latest(self) -> Transition:
        """From the state before the latest injection or undo. With none, the last state goes on as it is."""
        captures, last = self._captures, self._last
        before = next((each for each in reversed(captures) if each.faults != last.faults), None)
        if before is None and last.faults:
            raise Refusal("none of the captures is from before the fault. Give the phase a larger 'window'")
        if before is None:
            before = captures[-2] if self._case.only_new and captures[1:] else last
        return Transition(before, last, self._target)

    @cached_property
    def _injections(self) -> list[Injection]:
        """Those of the faults that still stand."""
        injections = []
        for before, after in pairwise(self._captures):
            if new := [
                each for each in after.faults if each in self._last.faults and each not in before.faults
            ]:
                is_latest = before is self._latest.before
                transition = self._latest if is_latest else Transition(before, after, self._target)
                injections.append(Injection(new, transition))
        return injections

    @property
    def _follows_a_fault(self) -> bool:
        return any(each not in self._latest.before.faults for each in self._last.faults)

    def _is_touched(self, alert: AlertRule) -> bool:
        """A rule whose series all go on as before cannot begin to fire because of the fault."""
        selectors = (
            each for each in alert.selectors if each.name is None or each.name in self._changed_names
        )
        return any(track.movement for each in selectors for track in self._latest.matching(each))

    @cached_property
    def _changed_names(self) -> set[str]:
        return {each.name for each in self._latest.changed}

    def _require_one_exporter(self) -> None:
        """Raises `Refusal` where trouble with the exporter could pass for the fault's effect."""
        before, last = self._latest.before, self._last
        if not self._follows_a_fault or last.stopped:
            return
        if before.process != last.process and not before.failed:
            raise Refusal(
                f"the exporter {last.exporter} was started again between the captures, and may have lost "
                "what it remembered. If it remembers nothing, say `stateless = true` in its file"
            )
        if self._case.only_new and last.failed and not (last.simulated and last.started_here):
            error = next(each.error for each in last.scrapes if each.error)
            raise Refusal(f"a scrape of {last.exporter} failed, and the fault may not be the cause: {error}")

    def _evaluated(self, sharing: Mapping[Timeline, Sequence[AlertRule]], call: Call) -> list[Alert]:
        alerts, waiting, numbers = list[Alert](), list(sharing.items()), count()
        while waiting:
            some, waiting = waiting[:_AT_ONCE], waiting[_AT_ONCE:]
            evaluations = [Evaluation(*each, self._latest) for each in some]
            outputs = call([each.write(self._case.folder, next(numbers)) for each in evaluations])
            for (timeline, rules), evaluation, output in zip(some, evaluations, outputs, strict=True):
                try:
                    alerts += evaluation.read(output)
                except TooManySamples as limit:
                    self._untested |= dict.fromkeys(limit.alerts, str(limit))
                    if rest := [each for each in rules if each not in self._untested]:
                        waiting.append((timeline, rest))
        return sorted(
            alerts, key=lambda each: (each.after or 0, each.rule.rule.number, sorted(each.labels.items()))
        )

    def _findings(self, alerts: Sequence[Alert]) -> Iterator[Finding]:
        for alert in alerts:
            name, after = alert.rule.rule.name, alert.after if self._follows_a_fault else None
            labels = sorted(alert.labels.items())
            text = spelt(name, (each for each in labels if self._target.get(each[0]) != each[1]))
            if after is None:
                text += " is firing"
            else:
                text += f" fired after {show_duration(after)}" if after else " fired at once"
            named = subjects(alert, self._injections, self._latest)
            identity = f"{alert.rule.rule.number} {spelt(name, labels)}"
            for subject, inferred in (named or {UNNAMED: False}).items():
                yield Finding(
                    subject, text, name, unnamed=not named, after=after, identity=identity, inferred=inferred
                )

    def _detector(self, alert: AlertRule, *, fired: bool) -> Detector:
        if fired:
            return silence.fired(alert)
        if lacking := silence.without_series(alert, self._rules, self._latest):
            return lacking
        why = self._untested.get(alert)
        return silence.untested(alert, why) if why else silence.silent(alert, self._latest)

    def _changes(self) -> tuple[str, ...] | None:
        """The first few, and those with a new value first."""
        if not self._follows_a_fault:
            return None
        changed = (each for each in self._latest.changed if not each.name.startswith("scrape_samples_"))
        ordered = sorted(changed, key=lambda each: each.movement != "value")
        return tuple(each.in_words() for each in ordered[:_MOST_CHANGES])


def _could_fire(detector: Detector) -> bool:
    return detector.state not in ("untested", "no_series")


def _notes(detectors: Sequence[Detector]) -> Iterator[Finding]:
    for each in detectors:
        if each.state == "untested":
            yield Finding(
                UNNAMED, f"{each.name} is untested: {each.detail}", "untested", note=True, unnamed=True
            )
