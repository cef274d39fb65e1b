"""Has `promtool check rules` load copies of the rules, and gives an error its place in the user's file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from faultwright.vertical import Call, Refusal
from faultwright_host.prometheus.promtool.text import as_yaml, last_words
from faultwright_host.prometheus.rules.files import Group, Rule

Groups = Mapping[Group, Sequence[Rule]]

_ERROR = re.compile(r"rules-(?P<file>\d+)\.yml: (?P<cause>.*(?:\n +line .*)?)")


def check_rules(groups: Groups, folder: Path, call: Call) -> None:
    """Raises `Refusal` unless Prometheus would load them."""
    documents: dict[int, dict[Group, Sequence[Rule]]] = defaultdict(dict)
    for group, rules in groups.items():
        documents[group.document][group] = rules
    for number, own in documents.items():
        (folder / f"rules-{number}.yml").write_text(
            "\n".join(text for _, text in _lines(own)), encoding="utf-8"
        )
    [output] = call([["check", "rules", *(f"rules-{number}.yml" for number in documents)]])
    if not output.exit_code:
        return
    if not (found := _ERROR.search(output.stderr + output.stdout)):
        raise Refusal(f"promtool did not load the rules{last_words(output)}")
    raise Refusal(_located(" ".join(found["cause"].split()), documents[int(found["file"])]))


def _lines(groups: Groups) -> Iterator[tuple[str, str]]:
    """A rule file with a line for each rule and each key of a group, and the place that each comes from."""
    yield next(iter(groups)).place, "groups:"
    for group, rules in groups.items():
        for position, (key, value) in enumerate(group.keys.items()):
            yield group.place, f"{' ' if position else '-'} {key}: {as_yaml(value)}"
        yield group.place, "  rules:"
        yield from ((each.place, f"  - {as_yaml(each.keys)}") for each in rules)


def _located(cause: str, groups: Groups) -> str:
    """promtool gives a line, or a rule's number in its group, or only the value that is wrong."""
    places = dict(enumerate((place for place, _ in _lines(groups)), 1))
    place = places[1].rsplit(":", 2)[0]
    if line := re.search(r"^(\d+):\d+: |line (\d+): ", cause):
        place, cause = places.get(int(line[1] or line[2]), place), cause[line.end() :]
    if named := re.match(r'group (".*?"), rule (\d+), ".*?": ', cause):
        rules = next((own for group, own in groups.items() if as_yaml(group.keys["name"]) == named[1]), [])
        place = rules[int(named[2]) - 1].place if 0 < int(named[2]) <= len(rules) else place
        cause = cause[named.end() :]
    elif value := re.search(r'(?:duration string|in duration):? (".*")', cause):
        holders: list[Rule | Group] = [*groups, *(each for rules in groups.values() for each in rules)]
        place = next(
            (each.place for each in holders if value[1] in map(json.dumps, each.keys.values())), place
        )
    return f"{place}: Prometheus would not load this: {cause}"
