"""The status page and the report, in Chromium."""

import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import uvicorn
from playwright.sync_api import expect
from starlette.routing import Mount, Router

from faultwright.records.requests import RunOptions, Submission
from faultwright.records.suite import Member, NewSuite
from faultwright_cli import compose
from support import made_up_runs, services, toy
from support.browser import assert_accessible, tab_to
from support.lab import FILES, HEALTHY, MANUAL, scenario
from support.made_up_runs import HOSTILE
from support.processes import TOKEN

pytestmark = pytest.mark.xdist_group(__name__)


def sign_in(page, token=TOKEN):
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(token)
    page.keyboard.press("Enter")


def section(page, name):
    return page.get_by_role("region", name=name)


def token(world, role):
    return world.post("tokens", name=role, role=role)["token"]


def test_an_operator_answers_and_watches_the_run_finish_by_keyboard_alone(page, world):
    operator, requests = token(world, "operator"), []
    page.on("request", lambda request: requests.append(request))
    page.goto(world.service.url)
    sign_in(page, "fw_wrong")
    expect(page.get_by_text("the token is not valid")).to_be_visible()
    assert_accessible(page)
    sign_in(page, operator)
    expect(section(page, "Hosts")).to_contain_text("lab-1")

    run = world.submit(MANUAL, name=HOSTILE)
    key = world.question(run)["key"]
    expect(section(page, "Waiting")).to_contain_text(HOSTILE)
    tab_to(page, page.get_by_label("Note"))
    page.keyboard.type("it is out")
    tab_to(page, button := page.get_by_role("button", name="Continue"))
    world.submit(HEALTHY, name="next in line")
    expect(section(page, "Rigs").get_by_role("listitem")).to_have_text("next in line")
    expect(section(page, "Live runs")).to_contain_text("queued")
    expect(button).to_be_focused()
    assert_accessible(page)
    page.keyboard.press("Enter")

    result = section(page, "Recent results").get_by_role("row").filter(has_text=run)
    expect(result).to_contain_text("passed")
    expect(page.get_by_role("heading", name="Waiting")).to_be_focused()
    ended = world.service.get(run)
    assert [(each["by"], each["note"]) for each in ended["decisions"]] == [("operator", "it is out")]
    assert [each.post_data_json["question"] for each in requests if each.method == "POST"] == [key]
    expect(result.get_by_role("link", name="Temporal UI")).to_have_attribute(
        "href", ended["links"]["temporal_ui"]
    )
    assert page.locator("img").count() == 0

    tab_to(page, result.get_by_role("link", name=HOSTILE))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(page.locator(".verdict.passed")).to_have_css("border-left-style", "solid")
    assert_accessible(page, ["light"])
    assert all(each.url.startswith(world.service.url) and operator not in each.url for each in requests)

    page.go_back()
    tab_to(page, page.get_by_role("button", name="Sign out"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Token")).to_be_focused()
    assert run not in page.content()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_submitter_sees_its_run_paused_and_answers_its_mismatch(page, world):
    secret, wrong = token(world, "submitter"), {"expect": {"referee": {"exit": 1}}}
    body = {"scenario": scenario(wrong, on_mismatch="ask"), "files": FILES}
    run = world.service.http.post("/v1/runs", json=body, headers=services.bearer(secret)).json()["id"]
    world.question(run)
    world.post(f"runs/{run}/pause")
    page.goto(world.service.url)
    sign_in(page, secret)
    expect(section(page, "Waiting")).to_contain_text("The fault is still in placePaused by admin until")
    page.get_by_role("button", name="Abort").click()
    expect(section(page, "Live runs").get_by_role("cell").first).to_have_text("paused")
    world.post(f"runs/{run}/unpause")
    ended = world.service.finished(run)
    assert ended["outcome"] == "failed" and "still in place" not in ended["reason"]


def test_a_viewer_has_no_buttons_and_is_told_of_an_outage_and_of_a_revoked_token(page, world):
    world.question(world.submit(MANUAL))
    page.goto(f"{world.service.url}/?report=nothing")
    sign_in(page, token(world, "worker"))
    expect(page.get_by_text("a worker's token cannot read runs")).to_be_visible()
    sign_in(page, token(world, "viewer"))
    expect(page.get_by_text("There is no report")).to_be_visible()
    expect(section(page, "Waiting")).to_contain_text("Answering needs the role operator")
    assert section(page, "Waiting").get_by_role("button").count() == 0

    page.context.set_offline(True)
    expect(away := page.get_by_text("the service cannot be reached")).to_be_visible()
    page.context.set_offline(False)
    expect(away).to_have_count(0)
    world.service.http.delete("/v1/tokens/viewer").raise_for_status()
    expect(page.get_by_text("the token is not valid")).to_be_visible()
    assert "pull PSU 2" not in page.content()


@pytest.fixture
def under_a_path(tmp_path):
    """A service whose public URL has a path, as behind a shared proxy."""
    with socket.create_server(("127.0.0.1", 0)) as listener, services.open_in(tmp_path / "home") as opened:
        service = replace(opened, public_url=f"http://127.0.0.1:{listener.getsockname()[1]}/qa/lab")
        app = Router([Mount("/qa/lab", services.app_of(service))])
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
        (serving := threading.Thread(target=server.run, args=([listener],))).start()
        yield service
        server.should_exit = server.force_exit = True
        serving.join()


def test_a_messages_link_opens_its_report_after_signing_in(page, under_a_path):
    service, addresses = under_a_path, []
    member = Member(Submission(scenario=toy.scenario(name="fans")).bundle(), RunOptions())
    suite = compose.make_suites(service.runs).submit_suite(NewSuite(name="nightly", members=[member]))
    [run] = suite.runs
    services.finish(service, run.id, outcome="failed", reason="FAN3 was not reported")
    page.on("request", lambda request: addresses.append(request.url))
    title = page.get_by_role("heading", level=1)

    page.goto(service.public_url + suite.links.report)
    assert page.url == suite.links.page
    expect(page.get_by_text("Sign in to see this report")).to_be_visible()
    sign_in(page)
    expect(title).to_contain_text("nightly")
    expect(page.get_by_text("FAN3 was not reported").first).to_be_visible()
    page.goto(run.links.page)
    expect(title).to_have_text("fans")
    page.get_by_role("link", name="Status page").click()
    expect(section(page, "Suites").get_by_role("row").last).to_contain_text(
        f"failednightly{suite.id}1 failed"
    )
    section(page, "Recent results").get_by_role("link", name=f"Suite {suite.id}").click()
    expect(title).to_contain_text("nightly")
    assert all(each.startswith(service.public_url) and TOKEN not in each for each in addresses)


def test_a_recent_sweep_shows_its_title_and_counts(page, world):
    counts = {"cases": 9, "caught": 4, "noticed": 2, "missed": 3, "false_alarms": 1}
    swept = made_up_runs.run(outcome="failed", scorecard=counts, variables=dict.fromkeys("abcdef", HOSTILE))
    listed = {"runs": [swept.model_dump(mode="json")]}
    page.route("**/v1/runs?*state=finished*", lambda route: route.fulfill(json=listed))
    page.goto(world.service.url)
    sign_in(page)
    expect(section(page, "Recent results")).to_contain_text(
        "4 of 9 caught, 2 noticed, 3 missed, 1 false alarm"
    )
    expect(section(page, "Recent results").get_by_role("link")).to_have_text(swept.title)


def test_a_page_of_another_origin_cannot_act_as_the_signed_in_browser(page, world, tmp_path):
    run, ours = world.submit(MANUAL), world.service.url
    world.question(run)
    page.goto(ours)
    sign_in(page)
    expect(page.get_by_role("button", name="Abort")).to_be_visible()

    cancel = f"{ours}/v1/runs/{run}/cancel"
    (tmp_path / "index.html").write_text(f'<form method="post" action="{cancel}"><button>Go</button></form>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            with page.expect_popup() as opened:
                page.evaluate("address => { open(address) }", f"http://127.0.0.1:{site.server_port}/")
            other = opened.value
            expect(other.get_by_role("button")).to_be_visible()
        finally:
            site.shutdown()
    with other.expect_response(cancel) as fetched:
        other.evaluate(
            "to => { fetch(to, {method: 'POST', mode: 'no-cors', credentials: 'include'}) }", cancel
        )
    with other.expect_console_message(lambda said: "frame-ancestors" in said.text):
        other.evaluate(
            "src => document.body.append(Object.assign(document.createElement('iframe'), {src}))", ours
        )
    with other.expect_response(cancel) as posted:
        other.get_by_role("button").click()
    assert (fetched.value.status, posted.value.status) == (401, 401)
    assert world.service.get(run)["state"] == "waiting"
