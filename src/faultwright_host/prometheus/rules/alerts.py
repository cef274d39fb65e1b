"""Each alerting rule, with the rules and series that it depends on and the time that it needs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from faultwright_host.prometheus.rules.expressions import Expression, Selector, parse, seconds
from faultwright_host.prometheus.rules.files import Group, Rule, read_rules, rule_files

_ALERT_SERIES = ("ALERTS", "ALERTS_FOR_STATE")
_LONGEST_CHAIN = 100


@dataclass(frozen=True, eq=False)
class AlertRule:
    rule: Rule
    chain: tuple[Rule, ...]
    """Itself, and every rule whose output it reads, however indirectly."""
    selectors: tuple[Selector, ...]
    """Those of the whole chain."""
    from_other_groups: tuple[tuple[Selector, Rule], ...] = ()
    """Each selector of the chain that reads what a rule of another group writes, with that rule."""
    need: float = 0
    """The seconds of history and of waiting that it takes to fire."""
    written_labels: frozenset[str] = frozenset()
    """The labels that the chain gives a value of its own."""
    obstacle: str | None = None
    """Why all this could not be worked out."""


class RuleSet:
    def __init__(self, groups: Mapping[Group, Sequence[Rule]]) -> None:
        self.groups, rules = groups, [each for own in groups.values() for each in own]
        self._parsed = {rule: parse(rule.expr, is_recorded=not rule.is_alert) for rule in rules}
        self._writers: dict[str, list[Rule]] = defaultdict(list)
        for rule in rules:
            for name in _ALERT_SERIES if rule.is_alert else [rule.name]:
                self._writers[name].append(rule)
        self._needs: dict[Rule, float] = {}
        self._found_writers: dict[Selector, list[Rule]] = {}
        self.alerts = [self._alert(each) for each in rules if each.is_alert]

    def lacking(self, alert: AlertRule, is_given: Callable[[Selector], bool]) -> list[Selector]:
        """The selectors with no series, if they keep the rule from ever firing."""
        known: dict[Rule, list[Selector]] = {}

        def of_rule(rule: Rule) -> list[Selector]:
            if rule not in known:
                known[rule] = []
                known[rule] = list(dict.fromkeys(self._expression(rule).lacks(of_selector)))
            return known[rule]

        def of_selector(selector: Selector) -> list[Selector]:
            written = [of_rule(each) for each in self._writers_of(selector)]
            if is_given(selector) or not all(written):
                return []
            return [one for each in written for one in each] or [selector]

        return of_rule(alert.rule)

    def _alert(self, rule: Rule) -> AlertRule:
        chain, waiting, from_other_groups = {rule: None}, [rule], list[tuple[Selector, Rule]]()
        while waiting:
            for selector in self._expression(reader := waiting.pop()).selectors():
                writers = self._writers_of(selector)
                new = [each for each in writers[: _LONGEST_CHAIN + 1] if each not in chain]
                chain |= dict.fromkeys(new)
                if len(chain) > _LONGEST_CHAIN:
                    obstacle = f"it depends on more than the limit of {_LONGEST_CHAIN} rules"
                    return AlertRule(rule, (rule,), (), obstacle=obstacle)
                waiting += new
                from_other_groups += ((selector, each) for each in writers if each.group is not reader.group)
        if not all(self._parsed[each] for each in chain):
            obstacle = "Faultwright cannot tell from its PromQL which series and how much time it needs"
            return AlertRule(rule, (rule,), (), obstacle=obstacle)
        nodes = [node for each in chain for node in self._expression(each).nodes()]
        written = [*(node.writes_label for node in nodes), *(name for each in chain for name in each.labels)]
        return AlertRule(
            rule=rule,
            chain=tuple(chain),
            selectors=tuple(dict.fromkeys(node.selector for node in nodes if node.selector)),
            from_other_groups=tuple(from_other_groups),
            need=self._need(rule),
            written_labels=frozenset(filter(None, written)),
        )

    def _need(self, rule: Rule) -> float:
        """A rule that reads its own output counts once."""
        if rule not in self._needs:
            self._needs[rule] = 0
            history = (
                each.lookback + max(map(self._need, self._writers_of(each)), default=0)
                for each in self._expression(rule).selectors()
            )
            waits = (rule.keys.get("for"), rule.keys.get("keep_firing_for"))
            self._needs[rule] = max(history, default=0) + sum(map(seconds, waits))
        return self._needs[rule]

    def _expression(self, rule: Rule) -> Expression:
        return self._parsed[rule] or Expression()

    def _writers_of(self, selector: Selector) -> list[Rule]:
        if selector not in self._found_writers:
            self._found_writers[selector] = [
                rule
                for name in ([selector.name] if selector.name else self._writers)
                for rule in self._writers.get(name, ())
                if selector.may_match({**rule.fixed_labels, "__name__": name})
            ]
        return self._found_writers[selector]


def rule_set(configs: Sequence[str]) -> RuleSet:
    """Raises `Refusal`. The files are read again only when they have changed."""
    files = [each.stat() for each in rule_files(configs) if each.exists()]
    return _rule_set(tuple(configs), tuple((each.st_ino, each.st_size, each.st_ctime_ns) for each in files))


@lru_cache(maxsize=8)
def _rule_set(configs: tuple[str, ...], stamps: object) -> RuleSet:
    return RuleSet(read_rules(configs))
