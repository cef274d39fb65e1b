"""The words that a record's fields may have."""

from typing import TYPE_CHECKING, Literal

Outcome = Literal["passed", "failed", "incomplete"]
Answer = Literal["landed", "not_landed", "continue", "abort"]

if TYPE_CHECKING:
    InjectionState = Literal["landed", "not_landed", "in_doubt"]
    KnownBy = Literal["applied", "probe", "decision", "person", "unknown"]
    GateState = Literal["passed", "failed", "no_anchors"]
    Anchor = Literal["clean", "faulty"]
    CaseOutcome = Literal["caught", "noticed", "missed", "declined", "incomplete"]
    MissCause = Literal["never_fetched", "not_shown", "not_judged", "exit_0", "late", "silent"]
    SilenceCause = Literal["moved", "untouched", "no_series", "untested"]
    QuestionKind = Literal["in_doubt", "manual", "mismatch"]
    CleanupState = Literal["restored", "failed", "not_needed"]
else:
    # The type check refuses a misspelt value in our code. A reader must accept one from a later release.
    InjectionState = KnownBy = GateState = Anchor = QuestionKind = CleanupState = str
    CaseOutcome = MissCause = SilenceCause = str

EXIT_CODES: dict[Outcome, int] = {"passed": 0, "failed": 1, "incomplete": 2}
