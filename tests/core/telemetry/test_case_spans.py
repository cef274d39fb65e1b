from faultwright.records.events import Case, Event, PhaseResult
from faultwright.records.run import RunSummary
from faultwright.system.clock import now
from faultwright.telemetry.otlp import OpenTelemetry
from support.collector import Collector, attributes
from support.processes import wait_for


def exported(monkeypatch, events, number, span_name):
    run = RunSummary.model_construct(id="r", name="sweep", created_at=now())
    with Collector() as collector:
        for name, value in collector.env.items():
            monkeypatch.setenv(name, value)
        telemetry = OpenTelemetry()
        telemetry.recorded(run, telemetry.begin(None), events)
        wait_for(lambda: len(collector.spans) == number, "the spans")
        telemetry.close()
    return [attributes(span) for span in collector.named(span_name)]


def test_a_cases_span_fails_only_for_a_miss_or_a_false_alarm(monkeypatch):
    results = ["caught", "noticed", "missed", "declined", "incomplete"]
    cases = [Case(number=1, entity=each, fault="remove", result=each, kind="fan") for each in results]
    cases.append(Case(number=1, entity="noisy", fault="remove", result="caught", false_alarms=["other"]))
    spans = exported(monkeypatch, [Event(key="k", type="case", message="", cases=cases)], len(cases), "judge")
    assert [each.get("test.case.result.status") for each in spans] == [
        "pass",
        None,
        "fail",
        None,
        None,
        "fail",
    ]
    assert [each["faultwright.result"] for each in spans] == [*results, "caught"]
    assert [each.get("faultwright.kind") for each in spans] == ["fan"] * 5 + [None]


def test_what_a_phase_expects_of_the_substrate_is_a_span(monkeypatch):
    results = [PhaseResult(outcome="failed", substrate=each) for each in ("passed", None, "failed")]
    events = [Event(key="k", type="judged", message="", phase=1, result=each) for each in results]
    spans = exported(monkeypatch, events, 2, "observe")
    assert [each["test.case.result.status"] for each in spans] == ["pass", "fail"]
