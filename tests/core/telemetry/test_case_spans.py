from faultwright.records.events import Case, Event
from faultwright.records.run import RunSummary
from faultwright.system.clock import now
from faultwright.telemetry.otlp import OpenTelemetry
from support.collector import Collector, attributes
from support.processes import wait_for


def test_a_cases_span_fails_only_for_a_miss_or_a_false_alarm(monkeypatch):
    results = ["caught", "missed", "declined", "incomplete"]
    cases = [Case(number=1, entity=each, fault="remove", result=each) for each in results]
    cases.append(Case(number=1, entity="noisy", fault="remove", result="caught", false_alarms=["other"]))
    run = RunSummary.model_construct(id="r", name="sweep", created_at=now())
    with Collector() as collector:
        for name, value in collector.env.items():
            monkeypatch.setenv(name, value)
        telemetry = OpenTelemetry()
        telemetry.recorded(run, telemetry.begin(None), [Event(key="k", type="case", message="", cases=cases)])
        wait_for(lambda: len(collector.spans) == len(cases), "the spans")
        telemetry.close()
    statuses = [attributes(span).get("test.case.result.status") for span in collector.named("judge")]
    assert statuses == ["pass", "fail", None, None, "fail"]
