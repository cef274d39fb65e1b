import json
from collections import Counter

import pytest

from support import toy
from support.collector import Collector, attributes
from support.lab import FILES, HEALTHY, World, fault, scenario
from support.processes import documents, wait_for

pytestmark = pytest.mark.needs_server

TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def test_a_run_whose_worker_is_killed_gives_one_trace_with_metrics_and_logs(faultwright, receiver):
    with Collector() as collector:
        faultwright.env |= collector.env
        world = World(faultwright)
        service = world.service
        receiver.replies.append((503, {}))
        world.lab.arm("end-of-inject")
        text = scenario(HEALTHY, fault("plain"), fault("murky"))
        body = {"scenario": text, "files": FILES, "callback_url": receiver.url}
        reply = service.http.post("/v1/runs", json=body, headers={"traceparent": f"00-{TRACE}-{CALLER}-01"})
        run, held = reply.json()["id"], world.lab.caught()
        world.worker.sigkill()
        held.release()
        world.start_worker()
        world.question(run)
        world.post(f"runs/{run}/decision", decision="landed")
        ended = service.finished(run)
        assert ended["outcome"] == "passed", ended["reason"]
        assert "recovered" in [each["type"] for each in ended["incidents"]]
        wait_for(lambda: len(receiver.received) == 3, "two webhooks, and one retry")
        wait_for(lambda: len(collector.spans) >= 13 and collector.named("workflow Run"), "the spans")
        free = {"faultwright.rig": "a", "state": "free"}
        wait_for(
            lambda: free in map(attributes, collector.points("faultwright.rig.state")), "the rig's state"
        )
        wait_for(lambda: collector.points("faultwright.queue.wait"), "the finished run's metrics")
        scraped = service.http.get("/metrics").raise_for_status().text
        service.process.terminate()
        assert service.process.wait(60) == 0

    names = Counter(span.name.partition(" run.")[0] for span in collector.spans)
    assert names == {
        "POST /v1/runs": 1,
        "workflow Run": 1,
        "inject": 2,
        "capture": 3,
        "judge": 3,
        "webhook": 3,
    }
    assert {span.trace_id.hex() for span in collector.spans} == {TRACE}
    known = {span.span_id.hex(): span.name for span in collector.spans} | {CALLER: "the caller"}
    parents = {"POST /v1/runs": "the caller", "workflow Run": "POST /v1/runs"}
    for span in collector.spans:
        assert known[span.parent_span_id.hex()] == parents.get(span.name, "workflow Run")
    assert [attributes(span)["faultwright.phase"] for span in collector.named("inject")] == [2, 3]
    assert {attributes(span)["test.case.result.status"] for span in collector.named("judge")} == {"pass"}
    about = {"cicd.pipeline.run.id": run, "cicd.pipeline.result": "success", "cicd.worker.name": "lab-1"}
    assert about.items() <= attributes(*collector.named("workflow Run")).items()
    for hook in receiver.received:
        _, trace, span, _ = hook.headers["traceparent"].split("-")
        assert (trace, known[span]) == (TRACE, f"webhook {hook.message['type']}")

    def point(name):
        [only] = collector.points(f"faultwright.{name}")
        return only

    finished = {attributes(each)["outcome"]: each.as_int for each in collector.points("faultwright.runs")}
    assert finished == {"passed": 1, "failed": 0, "incomplete": 0}
    assert 'faultwright_runs_total{cicd_pipeline_result="success",outcome="passed"} 1.0' in scraped
    assert point("host.up").as_int == point("temporal.up").as_int == point("database.up").as_int == 1
    assert point("queue.wait").count == point("injections.in_doubt").as_int == 1
    assert point("webhook.failures").as_int == 1
    assert point("rig.busy").as_double > 0

    lines = [json.loads(line) for line in service.process.err.splitlines()]
    events = Counter(line["event"] for line in lines if line.get("run_id") == run)
    assert (events["submitted"], events["injected"], events["finished"], events["webhook"]) == (1, 2, 1, 1)
    assert run in {json.loads(line).get("run_id") for line in world.worker.err.splitlines()}


def test_a_collector_that_never_answers_holds_nothing_up(faultwright, tmp_path):
    (tmp_path / "toy.yaml").write_text(toy.scenario())
    with Collector() as collector:
        collector.answering.clear()
        env = {**collector.env, "OTEL_EXPORTER_OTLP_TIMEOUT": "100000"}
        done = faultwright(f"--plugin={toy.PLUGIN}", "run", "--json", tmp_path / "toy.yaml", env=env)
    assert (done.returncode, documents(done.out)[0]["outcome"]) == (0, "passed")
    assert collector.named("submit")


def test_the_service_warns_of_variables_that_its_libraries_would_refuse_and_runs(faultwright):
    bad = {"OTEL_TRACES_EXPORTER": "console", "OTEL_METRICS_EXPORTER": "OTLP", "OTEL_PROPAGATORS": "b3"}
    with Collector() as collector:
        faultwright.env |= collector.env | bad | {"OTEL_PYTHON_TRACER_PROVIDER": "missing"}
        service = faultwright.up(plugins=[toy.PLUGIN])
        assert service.finished(service.submit(toy.scenario()))["outcome"] == "passed"
        wait_for(lambda: collector.named("workflow Run") and collector.metrics, "the exports")
    assert [name for name in bad if name not in service.process.err] == []
