from faultwright.records.events import Case, Event
from faultwright.records.run import RunSummary
from faultwright.system.clock import now
from faultwright.telemetry.otlp import OpenTelemetry
from support.collector import Collector, attributes
from support.processes import wait_for


def test_a_cases_span_fails_only_for_a_miss_or_a_false_alarm(monkeypatch):
    results = ["caught", "noticed", "missed", "declined", "incomplete"]
    cases = [Case(number=1, entity=each, fault="remove", result=each, kind="fan") for each in results]
    cases.append(Case(number=1, entity="noisy", fault="remove", result="caught", false_alarms=["other"]))
    run = RunSummary.model_construct(id="r", name="sweep", created_at=now())
    with Collector() as collector:
        for name, value in collector.env.items():
            monkeypatch.setenv(name, value)
        telemetry = OpenTelemetry()
        telemetry.recorded(run, telemetry.begin(None), [Event(key="k", type="case", message="", cases=cases)])
        wait_for(lambda: len(collector.spans) == len(cases), "the spans")
        telemetry.close()
    spans = [attributes(span) for span in collector.named("judge")]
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
