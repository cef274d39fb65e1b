"""An image in each kind of request."""

import json

from support.named_images import SIGNATURE, asked, digest, provision
from support.suites import end, scenario

IMAGE, OTHER = (asked(build).model_dump() for build in "78")
RUN = {"scenario": scenario("fans"), "rig": "x"}
SHOWN = asked("7").to_show().model_dump()
FORM = {"scenario": ("fans.yaml", RUN["scenario"])}


def test_json_and_both_kinds_of_form_name_the_same_image(api):
    pasted = {**IMAGE, "sha256": f" SHA256:{digest('7').upper()}\n", "build": 7}
    flat = {"image": IMAGE["url"], "sha256": digest("7"), "build": "7"}
    replies = [
        api.post("/v1/runs", json={**RUN, "image": pasted}),
        api.post("/v1/runs", files=FORM, data={"rig": "x", **flat}),
        api.post("/v1/runs", files=FORM, data={"rig": "x", "image": json.dumps(IMAGE)}),
    ]
    assert [reply.json().get("image") for reply in replies] == [SHOWN] * 3


def test_an_image_is_refused_wherever_it_would_be_ignored(api):
    file, query = {**IMAGE, "url": "file:///images/7.bin"}, {"image": IMAGE["url"]}
    for path, request, message in [
        ("runs", {"json": {"scenario": RUN["scenario"], "image": IMAGE}}, "uses no rig"),
        ("runs", {"json": {**RUN, "image": IMAGE, "rejudge": "abcd"}}, "a rejudge takes no image"),
        ("runs", {"json": {**RUN, "image": file}}, "and not a file"),
        ("runs", {"json": {**RUN, "image": {"url": IMAGE["url"]}}}, "image.sha256: Field required"),
        ("runs", {"json": {**RUN, "image": {**IMAGE, "build": 2.10}}}, "image.build: send it as text"),
        ("runs", {"json": RUN, "params": query}, "not in the query"),
        ("runs", {"files": {**FORM, "image": ("7.bin", b"7")}}, "-F image=URL"),
        ("runs", {"files": FORM, "data": {"rig": "x", "build": "7"}}, "image.url: Field required"),
        ("runs", {"files": FORM, "data": {"image": "", "sha256": digest("7")}}, "it cannot be empty"),
        ("suites", {"json": {"runs": [RUN]}, "params": query}, "not in the query"),
        ("suites", {"json": {"runs": [RUN], "image": file}}, "and not a file"),
        ("suites", {"json": {"runs": [RUN, {**RUN, "image": OTHER}], "image": IMAGE}}, "runs.1: its image"),
    ]:
        reply = api.post(f"/v1/{path}", **request)
        assert reply.status_code == 422 and message in reply.json()["detail"], reply.text
        assert SIGNATURE not in reply.text
    assert api.get("/v1/runs").json()["runs"] == []


def test_a_suite_gives_its_image_to_every_run_and_nothing_shows_the_signature(api, parts):
    members = [{"scenario": RUN["scenario"], "rigs": ["x", "y"]}, {"name": "broken", "refused": "no YAML"}]
    made = api.post("/v1/suites", json={"runs": members, "image": IMAGE}).json()
    assert [made["image"], *(run["image"] for run in made["runs"])] == [SHOWN] * 4
    suite = parts.suites.suite(made["id"])
    provision(parts, *suite.runs[:2])
    end(parts, suite, "passed", "failed")
    run = f"runs/{suite.runs[0].id}"
    reports = [
        f"{of}{part}" for of in (run, f"suites/{suite.id}") for part in ("", "/report.xml", "/report.html")
    ]
    for path in ["runs", "suites", "history?name=fans", f"{run}/events", *reports]:
        text = api.get(f"/v1/{path}").text
        assert SHOWN["url"] in text and SIGNATURE not in text, path


def test_a_file_that_the_scenario_names_may_still_come_in_a_field_called_build(api):
    scenario = ("s.yaml", "format: faultwright/1\ninclude: common.yaml")
    files = {"scenario": scenario, "build": ("common.yaml", RUN["scenario"])}
    reply = api.post("/v1/runs", files={**FORM, **files})
    assert (reply.status_code, reply.json().get("image")) == (202, None), reply.text
