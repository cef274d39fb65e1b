import math
from pathlib import Path
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError, create_model

from faultwright.syntax.fields import (
    HOST_ONLY,
    NATIVE,
    Duration,
    InputPath,
    Model,
    Name,
    Number,
    Plain,
    Value,
    parse_duration,
    show_duration,
)


class Sample(Model):
    shorthand = "name"
    spellings = {"label": "name", "url": "target"}

    name: Name = "x"
    value: Value = None
    number: Number | None = None
    pause: Duration = 0
    file: InputPath | None = None
    target: Annotated[str | None, HOST_ONLY] = None


def problem(raw, **context):
    with pytest.raises(ValidationError) as caught:
        Sample.model_validate(raw, context=context)
    (error,) = caught.value.errors()
    return error


@pytest.mark.parametrize("text", ["NO", "1e3", "007", "null", "1.50", "2024-01-01"])
def test_name_stays_as_typed(text):
    assert Sample.model_validate(Plain(text)).name == text


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("12", 12),
        ("-1_000", -1000),
        ("0x1F", 31),
        ("1.50", 1.5),
        ("1.0e+3", 1000.0),
        ("-.inf", -math.inf),
        ("yes", True),
        ("OFF", False),
        ("~", None),
        ("007", "007"),
        ("0x_", "0x_"),
        ("0x_f", 15),
        ("1e3", "1e3"),
        ("2024-01-01", "2024-01-01"),
    ],
)
def test_value_is_typed_at_any_depth_unless_quoted(text, meant):
    value = Sample(value={Plain("1"): [Plain(text), text]}).value
    assert value == {"1": [meant, text]}
    assert type(value["1"][0]) is type(meant)


@given(st.text("0123456789+-._ex", max_size=6))
def test_value_survives_a_trip_through_json(text):
    sample = Sample(value=Plain(text))
    assert Sample.model_validate_json(sample.model_dump_json()) == sample


def test_number_reads_nan_and_null_and_refuses_words():
    assert math.isnan(Sample.model_validate_json(Sample(number=Plain(".NaN")).model_dump_json()).number)
    assert Sample(number=Plain("1e3")).number == 1000
    assert Sample(number=Plain("~")).number is None
    assert problem({"number": Plain("warm")})["loc"] == ("number",)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("500ms", 0.5), ("1h30m", 5400), ("1h 30m", 5400), ("1.5d", 129600)]
)
def test_duration_is_read_as_seconds(text, seconds):
    assert Sample(pause=Plain(text)).pause == seconds


@pytest.mark.parametrize("text", ["", "-1s", "soon", "5 minutes", "nan", "1h30", "3661d"])
def test_bad_duration_is_refused_and_quoted(text):
    assert repr(text) in problem({"pause": Plain(text)})["msg"]


@given(st.integers(0, 3660 * 86400))
def test_shown_duration_reads_back(seconds):
    assert parse_duration(show_duration(seconds)) == seconds


@pytest.mark.parametrize(("seconds", "shown"), [(1e-05, "0.00001s"), (0.25, "0.25s"), (50.0, "50s")])
def test_short_duration_has_no_exponent(seconds, shown):
    assert show_duration(seconds) == shown
    assert parse_duration(shown) == parse_duration(seconds) == seconds


def test_blank_name_is_refused():
    assert "cannot be empty" in problem({"name": " "})["msg"]


def test_unknown_key_is_pointed_at_with_a_suggestion():
    error = problem({"nmae": "a"})
    assert (error["ctx"]["key"], error["msg"]) == ("nmae", "unknown key 'nmae'. Did you mean 'name'?")


def test_either_spelling_works_but_not_both():
    assert Sample.model_validate({"label": "a"}) == Sample(name="a")
    assert "'name' and 'label' mean the same" in problem({"name": "a", "label": "a"})["msg"]


@pytest.mark.parametrize("key", ["target", "url"])
def test_host_only_field_is_refused_from_an_untrusted_scenario(key):
    assert Sample.model_validate({key: "there"}).target == "there"
    assert "local run only" in problem({key: "there"}, untrusted=True)["msg"]


@pytest.mark.parametrize(
    ("mark", "flag", "cause"),
    [(HOST_ONLY, "untrusted", "local run only"), (NATIVE, "foreign", "needs `format")],
)
@pytest.mark.parametrize(
    ("wrap", "given"),
    [
        (lambda marked: marked | None, "a"),
        (lambda marked: list[marked], ["a"]),
        (lambda marked: dict[str, tuple[marked | int, ...]] | None, {"k": ["a"]}),
    ],
)
def test_mark_counts_inside_unions_and_containers(mark, flag, cause, wrap, given):
    model = create_model("Marked", __base__=Model, key=(wrap(Annotated[str, mark]), None), free=(Value, None))
    assert model.model_validate({"key": given}).key
    assert model.model_validate({"free": given}, context={flag: True}).free == given
    with pytest.raises(ValidationError, match=cause):
        model.model_validate({"key": given}, context={flag: True})


def test_input_path_is_located_by_the_reader():
    sample = Sample.model_validate({"file": "a.json"}, context={"locate": lambda name: f"/inputs/{name}"})
    assert sample.file == Path("/inputs/a.json")
