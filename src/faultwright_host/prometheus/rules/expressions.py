"""What a PromQL expression reads, from its syntax alone. Only promtool ever evaluates one."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache
from typing import Any, Literal, TypeVar

import promql_parser as promql
import re2

MOST_OPERATORS = 400
"""With opening brackets. The parser recurses, and its time grows with the square of the depth."""

T = TypeVar("T")
Movement = Literal["value", "gone", "still"]

_ABSENCE = ("absent", "absent_over_time")
_COUNTING = ("count", "count_over_time", "present_over_time")
_STILLNESS = ("changes", "stddev_over_time", "stdvar_over_time")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_WRITES_LABEL = ("label_replace", "label_join")
_NO_CODE = re.compile(r""""(?>[^"\\]|\\.)*+"|'(?>[^'\\]|\\.)*+'|`[^`]*`|#.*""")
_OPERATOR = re.compile(r"[-+*/%^(<>]|[=!]=|\b(?:and|or|unless|atan2)\b", re.IGNORECASE)

# Prometheus 2 has it, and Prometheus 3 has given it another name.
_SMOOTHS = [promql.ValueType.Matrix, promql.ValueType.Scalar, promql.ValueType.Scalar]
promql.register_extra_functions([promql.Function("holt_winters", _SMOOTHS, promql.ValueType.Vector)])


@dataclass(frozen=True)
class Matcher:
    label: str
    value: str
    is_regex: bool
    negated: bool

    def matches(self, value: str) -> bool:
        if not self.is_regex:
            return (value == self.value) != self.negated
        pattern = _compiled(self.value)
        return pattern is None or bool(pattern.fullmatch(value)) != self.negated


@dataclass(frozen=True)
class Selector:
    text: str
    name: str | None
    matchers: tuple[Matcher, ...]
    lookback: float
    """The seconds of history that the expression reads through it."""
    range: float | None
    watches: frozenset[Movement]
    """What a series has to do for the expression to take notice."""

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return self.may_match({"__name__": name}) and all(
            each.matches(labels.get(each.label, "")) for each in self.matchers if each.label != "__name__"
        )

    def may_match(self, known: Mapping[str, str]) -> bool:
        """For a series of which only the name and some labels are known."""
        return self.name in (None, known["__name__"]) and all(
            each.matches(known[each.label]) for each in self.matchers if each.label in known
        )


@dataclass(frozen=True)
class _Context:
    lookback: float = 0
    watches: frozenset[Movement] = frozenset()
    """An alert fires for any value, so a value matters only below a comparison."""

    def further(self, *spans: timedelta | None) -> "_Context":
        return replace(
            self, lookback=self.lookback + sum(abs(each.total_seconds()) for each in spans if each)
        )

    def only(self, *movements: Movement) -> "_Context":
        return replace(self, watches=frozenset(movements))

    def also(self, movement: Movement) -> "_Context":
        return replace(self, watches=self.watches | {movement})


@dataclass(frozen=True)
class Expression:
    """A node of the syntax tree, reduced to what it needs in order to give any sample."""

    operands: tuple["Expression", ...] = ()
    needs: Literal["all", "any", "first", "none"] = "all"
    selector: Selector | None = None
    writes_label: str | None = None

    def nodes(self) -> Iterator["Expression"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.operands)

    def selectors(self) -> list[Selector]:
        return [each.selector for each in self.nodes() if each.selector]

    def lacks(self, lacking: Callable[[Selector], list[Selector]]) -> list[Selector]:
        """The selectors that match nothing, if they keep the whole expression from giving any sample."""
        if self.selector:
            return lacking(self.selector)
        needed = {"none": (), "first": self.operands[:1]}.get(self.needs, self.operands)
        found = [each.lacks(lacking) for each in needed]
        return [] if self.needs == "any" and not all(found) else [one for each in found for one in each]


def parse(text: str, *, is_recorded: bool) -> Expression | None:
    """None if this parser cannot read it, though promtool may."""
    if len(_OPERATOR.findall(_NO_CODE.sub("", text))) > MOST_OPERATORS:
        return None
    context = _Context().also("value") if is_recorded else _Context()
    return _unless_refused(lambda: _reduced(promql.parse(text), context))


def seconds(duration: str | None) -> float:
    """0 for what is no duration. promtool refuses that."""
    return _unless_refused(lambda: promql.parse_duration(duration or "0s").total_seconds()) or 0


def _unless_refused(parsing: Callable[[], T]) -> T | None:
    try:
        return parsing()
    except (ValueError, OverflowError, RecursionError):
        return None
    except BaseException as error:
        # The library panics at a range such as [1e400], and that exception cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        return None


def _reduced(node: Any, context: _Context) -> Expression:
    match node:
        case promql.VectorSelector():
            return Expression(selector=_selector(node, context.further(node.offset)))
        case promql.MatrixSelector():
            inner = node.vector_selector
            return Expression(
                selector=_selector(inner, context.further(node.range, inner.offset), node.range)
            )
        case promql.SubqueryExpr():
            return _reduced(node.expr, context.further(node.range, node.offset))
        case promql.ParenExpr() | promql.UnaryExpr():
            return _reduced(node.expr, context)
        case promql.AggregateExpr():
            context = context.only("gone") if str(node.op) in _COUNTING else context
            return Expression(tuple(_reduced(each, context) for each in (node.expr, node.param)), "first")
        case promql.BinaryExpr():
            return _binary(node, context)
        case promql.Call():
            return _call(node, context)
    return Expression()


def _binary(node: promql.BinaryExpr, context: _Context) -> Expression:
    operator = str(node.op)
    context = context.also("value") if operator in _COMPARISONS else context
    left = _reduced(node.lhs, context)
    if operator == "unless":
        return Expression((left, _reduced(node.rhs, context.only("gone"))), "first")
    right = _reduced(node.rhs, context.only() if operator == "and" else context)
    return Expression((left, right), "any" if operator == "or" else "all")


def _call(node: promql.Call, context: _Context) -> Expression:
    name = node.func.name
    if name in _ABSENCE or name in _COUNTING:
        context = context.only("gone")
    elif name in _STILLNESS:
        context = context.also("still")
    return Expression(
        tuple(_reduced(each, context) for each in node.args),
        "none" if name in _ABSENCE else "all",
        writes_label=getattr(node.args[1], "val", None) if name in _WRITES_LABEL else None,
    )


def _selector(node: promql.VectorSelector, context: _Context, span: timedelta | None = None) -> Selector:
    written, op = node.matchers.matchers, promql.MatchOp
    matchers = tuple(
        Matcher(each.name, each.value, each.op in (op.Re, op.NotRe), each.op in (op.NotEqual, op.NotRe))
        for each in written
    )
    text = (node.name or "") + (f"{{{', '.join(map(str, written))}}}" if written else "")
    return Selector(
        text, node.name, matchers, context.lookback, span.total_seconds() if span else None, context.watches
    )


@lru_cache(maxsize=1000)
def _compiled(pattern: str) -> Any:
    """Prometheus uses RE2 too. With a pattern that this build refuses, every series is fed to promtool."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)  # type: ignore[no-untyped-call]
    except re2.error:
        return None
