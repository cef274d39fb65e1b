"""No value of an `OTEL_*` variable ends a run."""

import os

import pytest
from opentelemetry.sdk import environment_variables

from faultwright.records.run import RunSummary
from faultwright.system.clock import now
from faultwright.telemetry import from_environment, variables
from support.collector import Collector

OF_THE_SDK = [name for name in vars(environment_variables) if name.startswith("OTEL_")]
ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector.example"}


@pytest.fixture
def spans_with(monkeypatch):
    """Submits a run under these variables, and returns the names of the spans that a collector got."""

    def export(given):
        with Collector() as collector:
            for name, value in (collector.env | given).items():
                monkeypatch.setenv(name, value)
            before, telemetry = dict(os.environ), from_environment()
            assert os.environ == before
            run = RunSummary.model_construct(id="r", name="n", created_at=now())
            telemetry.submitted(run, telemetry.begin(None), now(), None)
            telemetry.close()
        return [span.name for span in collector.spans]

    return export


@pytest.mark.parametrize(
    ("value", "beside_an_endpoint", "alone", "warns"),
    [
        ("", True, False, False),
        ("none", False, False, False),
        (" otlp ", True, True, False),
        ("OTLP", True, True, True),
        ("None", False, False, True),
        ("console", True, False, True),
        ("console, otlp,", True, True, True),
        ("zipkin,none", False, False, True),
    ],
)
@pytest.mark.parametrize("signal", variables.SIGNALS)
def test_an_exporter_is_read_in_any_case_and_an_unknown_one_counts_as_unset(
    caplog, signal, value, beside_an_endpoint, alone, warns
):
    name = f"OTEL_{signal}_EXPORTER"
    for others, exports in ((ENDPOINT, beside_an_endpoint), ({}, alone)):
        assert bool(variables.protocol(variables.usable({**others, name: value}), signal)) == exports
    assert (name in caplog.text) == warns


@pytest.mark.parametrize("value", ["Nonsense", "-1", "", "nan", "1e99", "9" * 30])
def test_spans_arrive_whatever_the_choices_and_numbers_are(spans_with, value):
    places_and_secrets = ("ENDPOINT", "CERTIFICATE", "KEY", "CONFIG_FILE")
    assert spans_with({name: value for name in OF_THE_SDK if not name.endswith(places_and_secrets)})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "10s"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=b,Bearer hunter2"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "key=hunter2%0Ax"),
        ("OTEL_TRACES_SAMPLER", "xray"),
        ("OTEL_TRACES_SAMPLER_ARG", "25"),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "5000"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "0"),
        ("OTEL_SDK_DISABLED", "1"),
    ],
)
def test_a_bad_value_is_named_in_a_warning(spans_with, caplog, name, value):
    assert spans_with({name: value}) == ["submit"]
    assert name in caplog.text and "hunter2" not in caplog.text


def test_good_values_are_honoured_in_silence(spans_with, caplog):
    good = {"OTEL_EXPORTER_OTLP_PROTOCOL": "HTTP/Protobuf", "OTEL_EXPORTER_OTLP_HEADERS": "a=b%20c, d=e=="}
    assert spans_with(good) == ["submit"]
    assert spans_with({"OTEL_TRACES_SAMPLER": "ALWAYS_OFF"}) == []
    assert not caplog.text


def test_whatever_else_the_sdk_refuses_only_turns_the_export_off(spans_with, caplog):
    assert spans_with({"OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER": "missing"}) == []
    assert "No telemetry is exported" in caplog.text
