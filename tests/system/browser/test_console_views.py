"""What the console shows, of a service in this process that a proxy serves under a path."""

import statistics
import threading
from datetime import timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from faultwright.protocol.output import OutputChunk, OutputPiece
from faultwright.records.admin import TokenRequest
from faultwright.records.events import Event
from faultwright.store import runs, suites
from faultwright.store.lab import output
from faultwright.system.clock import now
from support import many_runs, nights, queues, services
from support.browser import SIGN_IN, assert_accessible, button, link, press, region, sign_in, type_in
from support.made_up_runs import HOSTILE, case
from support.nights import Made
from support.processes import TOKEN
from support.proxied import service_under_a_path
from support.suites import end, new_suite

pytestmark = pytest.mark.xdist_group(__name__)

LONG = "W" * 200
# Each wait of the page between two reads is noted and skipped, until it has read so many times.
READING = """{
    const later = setTimeout;
    window.waits = [];
    window.setTimeout = (act, ms) => (ms < 1000 ? later(act, ms) : waits.push(ms) < %d && later(act, 0));
}"""


@pytest.fixture
def service(tmp_path):
    with service_under_a_path(tmp_path / "home") as served:
        queues.register(served, "lab-1", "a", "b")
        queues.keep_online(served)
        yield served


def visit(page, service, address=""):
    page.goto(f"{service.public_url}/{address}")
    expect(page.locator("#view h1")).to_be_focused()
    expect(page.locator("#view h1")).not_to_have_text("This address shows nothing")


@pytest.fixture
def signed_in(page, service):
    page.goto(f"{service.public_url}/")
    sign_in(page, TOKEN)
    expect(page.get_by_role("heading", name="The lab")).to_be_focused()
    return page


def asking(service, rig="a", **columns):
    run = queues.queue(service, rig, decision_timeout=3600, **columns)
    queues.place(service)
    services.ask(service, run)
    return run


def printed(service, run, *texts):
    """Each text is a chunk of its own, of one command."""
    piece = partial(OutputPiece, at=now(), number=1, step="phase-1/inject", command="the inject command")
    with service.uow.write() as connection:
        for each in (piece(kind="began"), *(piece(kind="out", text=text) for text in texts)):
            output.add(connection, run, OutputChunk(start=0, end=len(each.text) * 6 + 200, pieces=[each]))


def rows(within):
    return within.locator("tbody tr")


def test_every_view_is_accessible_fits_a_phone_and_shows_others_text_as_text(signed_in, service):
    page, name = signed_in, f"{HOSTILE} {LONG}"
    made = [
        Made(name, each, {"x": LONG}, "a", ready=(9,), cases=(case(1, name, "remove", "missed"),))
        for each in nights.OUTCOMES.values()
    ]
    suite = nights.store(service, [[each] for each in made])[1]
    [ended] = service.suites.suite(suite).runs
    live = asking(service, name=name, labels={LONG: HOSTILE})
    queues.record(
        service,
        live,
        events=[Event(key="k", type="output", message="", evidence={name: service.store.put(name.encode())})],
    )
    printed(service, live, name)
    queues.queue(service, "a", name=name)
    service.rigs.quarantine("b", name)
    queues.go_offline(service)

    def check():
        page.set_viewport_size({"width": 1280, "height": 800})
        assert_accessible(page, ["light"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280, page.url
        page.set_viewport_size({"width": 390, "height": 800})
        assert_accessible(page, ["dark"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, page.url
        assert page.locator("img, main script").count() == 0

    plain = ("", "?view=runs", "?view=suites", "?view=rigs", "?view=hosts", "?view=rig&name=a")
    of_suite = (f"?view=suite&id={suite}", f"?report={suite}", f"?report={ended.id}")
    for address in (*plain, *of_suite, f"?view=output&id={live}", f"?view=evidence&id={live}"):
        visit(page, service, address)
        check()
    link(page, name).last.click()
    expect(page.locator("pre")).to_have_text(name)
    check()
    visit(page, service, f"?view=run&id={ended.id}")
    check()
    button(page, "Record a ruling").click()
    check()
    page.keyboard.press("Escape")
    link(page, "History").click()
    page.get_by_text("The 3 runs").click()
    check()


def test_the_lab_leads_with_what_needs_a_person(signed_in, service):
    page = signed_in
    expect(region(page, "Did not pass")).to_contain_text("No run has finished in the last 24 hours.")
    overnight = queues.queue(service, name="overnight", created_at=now() - timedelta(hours=30))
    shorter = [queues.queue(service, name="short") for _ in range(21)]
    for run in shorter:
        queues.finish(service, run)
    queues.finish(service, overnight, "failed", "FAN3 was not named", state="failed")
    asking(service, name="a supply goes")
    queues.queue(service, "b", name="soak")
    queues.place(service)
    service.rigs.quarantine("b", "it rattles")
    queues.go_offline(service)

    visit(page, service)
    assert page.get_by_role("heading", level=2).all_inner_texts()[:4] == [
        "Questions",
        "Quarantined rigs",
        "Hosts in trouble",
        "Did not pass",
    ]
    expect(rows(region(page, "Did not pass"))).to_contain_text(["FAN3 was not namedThe restore failed."])
    expect(region(page, "Did not pass")).to_contain_text("1 failed, 0 incomplete, 21 passed")
    expect(rows(region(page, "Running"))).to_contain_text(["its host lab-1 is offline, last heard"])
    link(page, "Runs").click()
    expect(rows(page).nth(2)).to_contain_text("overnight")
    expect(page).to_have_title("(1 waiting) Runs · Faultwright")


def test_a_filtered_page_of_runs_has_an_address_that_can_be_shared(signed_in, service):
    page = signed_in
    for number in range(60):
        own = {"name": f"fan {number}", "labels": {"build": "a&b=c"}, "submitted_by": "dana"}
        queues.finish(service, queues.queue(service, **own), "failed" if number < 55 else "passed")
    queues.finish(service, queues.queue(service, name="supply"), "failed")
    visit(page, service, "?view=runs")
    type_in(page, page.get_by_label("Search"), " FAN ")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    press(page, button(page, "Filter"))
    expect(rows(page).first).to_contain_text("fan 54")
    expect(rows(page).first).to_contain_text("by dana build=a&b=c")
    link(page, "Next page").click()
    expect(rows(page)).to_have_count(5)

    other = page.context.new_page()
    other.goto(page.url)
    expect(rows(other).locator(".title")).to_have_text([f"fan {number}" for number in range(4, -1, -1)])
    expect(other.get_by_label("Search")).to_have_value("FAN")
    expect(other.get_by_role("combobox", name="Status")).to_have_value("not_passed")
    link(other, "build=a&b=c").first.click()
    expect(rows(other).first).to_contain_text("fan 59")
    other.goto(f"{service.public_url}/?view=runs&status=nonsense")
    expect(other.get_by_role("main")).to_contain_text("state: Input should be")


def test_a_scenarios_plots_have_a_mark_for_each_run_and_a_point_for_each_time(signed_in, service):
    page, seconds = signed_in, [20, 20, None, 40]
    made = [
        Made(outcome=nights.OUTCOMES[each], ready=(time,) * bool(time))
        for each, time in zip("PPIF", seconds, strict=True)
    ]
    nights.store(service, [[each] for each in made])
    visit(page, service, "?view=scenario&name=fans")
    outcomes, times = page.get_by_role("figure").all()
    expect(outcomes.get_by_role("link")).to_have_text(["✓", "✓", "?", "✕"])
    expect(page.get_by_text("Failing since")).to_contain_text("1 failure")
    top, zero = (float(line.get_attribute("y1")) for line in reversed(times.locator(".grid").all()))
    heights = [
        (zero - float(each.get_attribute("cy"))) / (zero - top) for each in times.locator("circle").all()
    ]
    assert heights == [0.5, 0.5, 1]
    expect(times.locator("line.trend")).to_have_count(1)


def test_long_output_comes_a_page_at_a_time_and_as_a_terminal_shows_it(signed_in, service):
    page, run = signed_in, asking(service)
    printed(
        service, run, "\x1b[32m10%\r", "100%\x1b[0m\r\n\u202edone\n", *["x" * 99_999 + "\n"] * 30, "the end"
    )
    visit(page, service, f"?view=output&id={run}")
    shown = [page.locator("pre").inner_text()]
    while link(page, "Next page").count():
        visit(page, service, link(page, "Next page").get_attribute("href"))
        shown.append(page.locator("pre").inner_text())
    assert len(shown) > 1 and "".join(shown) == "100%\n\ufffddone\n" + ("x" * 99_999 + "\n") * 30 + "the end"


def test_a_refusal_keeps_what_was_typed_and_a_lost_answer_starts_one_rerun(signed_in, service):
    page, live = signed_in, asking(service)
    visit(page, service, f"?view=run&id={live}")
    button(page, "Pause").click()
    page.get_by_label("For how long").fill("3d")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("was refused: a pause lasts from 1s to 24h")
    expect(page.get_by_label("For how long")).to_have_value("3d")

    first = services.finish(service, services.submit(service))
    visit(page, service, f"?view=run&id={first}")
    page.route("**/rerun", lambda route: (route.fetch(), route.abort()), times=1)
    button(page, "Rerun").click()
    button(page, "Start the rerun").click()
    expect(page.get_by_role("dialog")).to_contain_text("may not have arrived")
    page.reload()
    expect(page.get_by_text("rerun as")).to_be_visible()
    button(page, "Rerun").click()
    button(page, "Start the rerun").click()
    expect(link(page, f"reruns={first}")).to_be_visible()
    assert len(services.stored(service)["runs"]) == 3


def test_a_dialog_that_was_open_when_someone_else_paused_the_run_does_nothing(signed_in, service):
    page, run, bob = signed_in, asking(service), service.resources.acting_as("bob").runs
    dialog = page.get_by_role("dialog")
    visit(page, service, f"?view=run&id={run}")
    for label, confirm in (
        ("Cancel", "Cancel the run"),
        ("Unpause", "Let it go on"),
        ("Abort", "Abort"),
        ("Pause anew", "Pause the run"),
    ):
        button(page, label).click()
        before = bob.pause(run)
        button(dialog, confirm).click()
        expect(dialog).to_contain_text("has changed since you looked. It is to be paused by bob")
        assert service.runs.run(run) == before
        page.keyboard.press("Escape")


def test_a_button_that_has_just_come_under_the_pointer_takes_no_click(signed_in, service):
    page = signed_in
    page.context.new_cdp_session(page).send("Animation.setPlaybackRate", {"playbackRate": 0})
    asking(service)
    box = button(page, "Abort").bounding_box()
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    assert page.get_by_role("dialog").count() == 0
    page.evaluate("document.getAnimations().forEach((each) => each.finish())")
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(page.get_by_role("dialog")).to_be_visible()


def test_one_sign_in_serves_all_tabs_until_it_is_ended_or_its_token_is_revoked(page, service):
    tokens = {
        role: service.resources.tokens.create_token(TokenRequest(name=role, role=role)).token
        for role in ("worker", "viewer")
    }
    suite = end(service, service.suites.submit_suite(new_suite("fans")), "failed")
    other, addresses = page.context.new_page(), []
    page.context.on("request", lambda request: addresses.append(request.url))
    other.goto(suite.runs[0].links.page)
    page.goto(service.public_url + suite.links.report)
    assert page.url == suite.links.page
    for token, why in (("fw_wrong", "the token is not valid"), (tokens["worker"], "needs the role viewer")):
        sign_in(page, token)
        expect(page.get_by_role("alert").first).to_contain_text(why)
    assert_accessible(page)
    sign_in(page, tokens["viewer"])
    for each in (page, other):
        expect(each.get_by_text("why fans failed").first).to_be_visible()
    assert tokens["viewer"] not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")

    press(other, button(other, "Sign out"))
    for each in (page, other):
        expect(each.get_by_label("Token")).to_be_visible()
    assert services.stored(service)["sign_ins"] == []
    sign_in(page, tokens["viewer"])
    expect(page.get_by_text("why fans failed").first).to_be_visible()
    other.close()
    service.resources.tokens.revoke_token("viewer")
    expect(page.get_by_text("its token is revoked")).to_be_visible()
    assert "fans" not in page.content() and page.evaluate("localStorage.length") == 0
    assert all(each.startswith(service.public_url) and "fw" not in each for each in addresses)


def test_a_page_of_another_origin_cannot_act_as_the_signed_in_browser(signed_in, service, tmp_path):
    page, run, ours = signed_in, asking(service), f"{service.public_url}/"
    cancel = f"{ours}v1/runs/{run}/cancel"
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
    assert [each.evaluate("key => key in localStorage", SIGN_IN) for each in (page, other)] == [True, False]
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
    assert service.runs.summary(run).state == "waiting"


def test_with_100_000_runs_no_view_asks_for_more_than_a_page_and_an_idle_one_asks_seldom(signed_in, service):
    page, suite = signed_in, "s" + "0" * 15
    many_runs.fill(service.uow.database, 100_000, now() - timedelta(minutes=100_001), suite)
    queues.register(service, "lab-2", "sled-1")
    queues.keep_online(service)
    model = queues.queue(service, "sled-1")
    with service.uow.write() as connection:
        suites.add(
            connection,
            id=suite,
            owner="o",
            name="n",
            labels={},
            submitted_by="ci",
            fingerprint="",
            created_at=now(),
        )
        alike = {
            key: getattr(runs.find(connection, model), key)
            for key in ("owner", "name", "state", "needs", "submitted_by", "created_at")
        }
        runs.add_all(connection, [({**alike, "id": runs.new_id()}, []) for _ in range(2000)])
    run, replies = f"{100_000:016x}", []
    page.add_init_script(READING % 1)
    visit(page, service)
    page.on("response", lambda reply: "/v1/" in reply.url and replies.append(reply))

    lists = (
        "runs",
        "runs&search=branch-3",
        "runs&status=queued",
        "suites",
        "rigs",
        "hosts",
        "rig&name=sled-1",
    )
    others = (
        "scenario&name=scenario+1",
        f"suite&id={suite}",
        *(f"{each}&id={run}" for each in ("run", "output", "evidence")),
    )
    for address in ("", f"?report={run}", *(f"?view={each}" for each in (*lists, *others))):
        visit(page, service, address)
        assert len(replies) <= 5, address
        texts = [each.text() for each in replies]
        assert max(each.count('"created_at"') for each in texts) <= 100, address
        assert max(map(len, texts)) < 120_000, address
        replies.clear()

    page.add_init_script(READING % 20)
    visit(page, service)
    page.wait_for_function("() => waits.length === 20")
    # The median, because the page reads sooner for a while if a time on it happens to change.
    assert len(replies) / (20 * statistics.median(page.evaluate("waits")) / 60_000) < 15
