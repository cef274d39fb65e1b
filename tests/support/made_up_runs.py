"""Run documents that would take days, or great bad luck, to get from real runs."""

import math
from datetime import UTC, datetime, timedelta
from itertools import cycle

from faultwright.records.events import Event
from faultwright.records.run import Run, fold

START = datetime(2030, 1, 2, 3, tzinfo=UTC)
HOSTILE = "</title></svg><img src=x onerror=alert(1)><script>alert(1)</script>\"'&amp;{{7*7}}"


def at(minutes):
    return START + timedelta(minutes=minutes)


def run(minutes=10, **fields):
    ended = {"state": "finished", "outcome": "passed", "finished_at": at(minutes)}
    return Run(**{"id": "r1", "name": "made up", "created_at": START, "started_at": START, **ended, **fields})


def capture(number, value=1.0, name="pump", **fields):
    """One is taken each minute."""
    return {
        "number": number,
        "digest": f"{number:064x}",
        "at": at(number),
        "readings": {name: value},
        **fields,
    }


def judgement(number, **fields):
    about = {"first_capture": number, "last_capture": number, "report": "0" * 64}
    return {"referee": "eye", "mode": "look", "exit_code": 0, "held": True, **about, **fields}


def phase(number, captures, **fields):
    times = {"started_at": captures[0]["at"], "finished_at": captures[-1]["at"] + timedelta(minutes=1)}
    return {
        "number": number,
        "title": f"step {number}",
        "outcome": "passed",
        "captures": captures,
        **times,
        **fields,
    }


def injection(minutes, name="pump", **fields):
    about = {"verb": "set", "description": f"set {name}", "targets": [name]}
    return {"path": str(minutes), "at": at(minutes), **about, **fields}


def case(number, entity, fault, result, **fields):
    stimulus = {"read_back": True, "fetched": True}
    return {
        "number": number,
        "entity": entity,
        "fault": fault,
        "result": result,
        "stimulus": stimulus,
        **fields,
    }


def swept(cases, outcome="failed", never_quiet=(), skipped=(), planned=None):
    """The run that the events of these cases make."""
    chosen = {"planned": planned or len(cases), "never_quiet": never_quiet, "skipped": skipped}
    events = [
        Event(key="chosen", type="chosen", message="", **chosen),
        Event(key="cases", type="case", message="", cases=cases),
    ]
    return fold(run(outcome=outcome, reason="made up"), events)


def graded(table, arms=(None,), each=3):
    """Cases from `{(kind, fault): "caught/silent"}`, with each arm's result or cause of a miss.

    A single word stands for all arms. Each kind has `each` entities.
    """
    cases = []
    for (kind, fault), words in table.items():
        for entity in (f"{kind} {n}" for n in range(1, each + 1)):
            number = len(cases) // len(arms) + 1
            for arm, word in zip(arms, cycle(words.split("/")), strict=False):
                missed = word in ("never_fetched", "not_judged", "exit_0", "silent")
                about = {"kind": kind, "arm": arm, "why": word if missed else None}
                about["stimulus"] = {"read_back": True, "fetched": word != "never_fetched"}
                about["action"] = f"{fault} {entity} to 51.7"
                result, detail = "missed" if missed else word, f"{about['action']}: {word}"
                cases.append(case(number, entity, fault, result, detail=detail, **about))
    return cases


def soak():
    """10,000 captures of a wave between 10 and 30, with one spike, one dip, and one without a reading."""
    odd = {4321: 99, 7777: -50, 9000: None}
    captures = [capture(n, odd.get(n, 20 + 10 * math.sin(n / 200))) for n in range(1, 10_001)]
    judgements = [judgement(n, held=n != 4321) for n in range(1, 10_001)]
    return run(
        10_001,
        phases=[phase(1, captures, judgements=judgements)],
        injections=[injection(4000)],
        evidence={f"capture_{each['number']}.json": each["digest"] for each in captures},
    )


def eventful(text="pump"):
    """Has every part of a run document, with `text` wherever a user or a substrate chooses the words."""
    flag = {"subject": text, "text": text, "kind": text}
    values = [20, 21, 20.5, None, None, 22, 60, 61, None, 62, 21, 20]
    captures = [capture(n, value, text, partial=n in (4, 5)) for n, value in enumerate(values, 1)]
    captures[10]["late_by"] = 40
    stimulus = {"read_back": True, "fetched": True}
    seen = judgement(
        8, arm=text, exit_code=1, findings=[flag], finding_count=1, hidden=3, matched=5, declared=6
    )
    seen["named"] = [{"entity": text, "fault_phase": 2}]
    cases = [
        case(1, text, text, "caught", arm=text),
        case(1, text, text, "missed", arm="other"),
        case(2, "valve", text, "declined", arm=text, detail=text),
        case(2, "valve", text, "caught", arm="other", false_alarms=[text], false_alarm_count=1),
        case(3, "valve", "drop", "missed", arm=text, known=True),
        case(3, "valve", "drop", "incomplete", arm="other", detail=text),
        *(
            case(
                number,
                f"pipe {number}",
                "bend",
                result,
                arm=arm,
                kind=text,
                detail=text,
                why=why,
                report="1" * 64,
            )
            for number, result, why in (
                (4, "noticed", None),
                (5, "missed", "silent"),
                (6, "missed", "never_fetched"),
            )
            for arm in (text, "other")
        ),
    ]
    return run(
        13,
        **dict.fromkeys(("name", "reason", "rig", "host", "submitted_by", "cancelled_by"), text),
        outcome="incomplete",
        labels={text: text},
        cleanup={"state": "failed", "detail": text, "quarantined": True},
        provenance={
            **dict.fromkeys(("tier", "referee", "mode", "referee_path", "referee_version"), text),
            **{key: {text: text} for key in ("verticals", "arms")},
        },
        phases=[
            phase(1, captures[:6], title=text, judgements=[judgement(6)]),
            phase(
                2,
                captures[6:10],
                outcome="failed",
                judgements=[seen, judgement(10, arm="other", held=False)],
                mismatches=[{"what": text, "expected": text, "observed": text, "arm": "other"}],
                detections=[{"captures": 2, "capture": 8, "seconds": 90, "arm": text, "alarm": True}],
                arms={text: "passed", "other": "failed"},
                observed={text: text},
                stimulus=stimulus,
                not_evaluated=[text],
            ),
            phase(3, captures[10:], outcome="incomplete", reason=text),
        ],
        injections=[injection(6.5, text, phase=2, undone_at=at(10.5)), injection(12, text, state="in_doubt")],
        incidents=[
            {"type": kind, "at": at(minutes), "message": text}
            for kind, minutes in (("recovered", 10.9), ("gap", 11), ("waiting", 12.1), ("stopping", 12.8))
        ],
        decisions=[{"question": "q", "decision": "abort", "by": text, "at": at(12.5), "note": text}],
        facts=[
            {"at": START, "values": {"version": text}},
            {"at": at(6), "phase": 1, "values": {text: "2.1"}},
        ],
        outages=[{"first_capture": 4, "last_capture": 5, "started_at": at(4), "ended_at": at(6)}],
        baseline={"run": "r0", "new": [flag], "fixed": [flag], "new_count": 30, "fixed_count": 1},
        gate={"state": "passed"},
        scorecard={
            "cases": 12,
            "planned": 14,
            "never_quiet": [{"arm": text, "referee": text, "findings": [flag, flag], "finding_count": 2}],
            "results": cases,
            "skipped": [{"entity": text, "fault": "drop", "reason": text}],
        },
        rulings=[{"ruling": "false_positive", "reason": text, "by": text, "at": at(20), "phase": 2}],
        evidence={text: "0" * 64},
    )
