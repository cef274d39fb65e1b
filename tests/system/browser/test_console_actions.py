"""What people do in the console, to real runs on a real lab host."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from support.browser import assert_accessible, button, link, press, region, sign_in, tab_to, type_in
from support.cluster import Api, Replica, Temporal, caddy
from support.lab import FILES, HEALTHY, MANUAL, OURS, Lab, fault, scenario
from support.made_up_runs import HOSTILE
from support.postgres import Postgres, reserve_port
from support.processes import TOKEN, wait_for

pytestmark = pytest.mark.xdist_group(__name__)

ROLES = {"viewer": "viewer", "stranger": "submitter", "owner": "submitter", "operator": "operator"}
RERUNS = {name: ["Rerun"] for name in ROLES if name != "viewer"}
MISMATCH = {"expect": {"referee": {"exit": 1}}}
IN_TURN = """{
    admin off
    auto_https off
    default_bind 127.0.0.1
}
http://:{$PORT} {
    reverse_proxy {$REPLICAS} {
        lb_policy round_robin
    }
}
"""


class Team:
    """A browser for each of `ROLES`. `owner` submits the runs, and `stranger` is another submitter."""

    def __init__(self, url, new_page):
        self.url, self.api = url, Api(url)
        tokens = {
            name: self.api.ask("POST", "tokens", json={"name": name, "role": role}).json()["token"]
            for name, role in ROLES.items()
        }
        self.owners, self.pages = Api(url, tokens["owner"]), {name: new_page() for name in ROLES}
        for name, page in self.pages.items():
            page.goto(url)
            sign_in(page, tokens[name])
            expect(page.get_by_role("banner")).to_contain_text(f"{name} ({ROLES[name]})")

    def asking(self, *phases, **keys):
        return self.until(self.owners.submit(scenario(*phases, **keys), FILES), state="waiting")["id"]

    def until(self, run, **wanted):
        def reached():
            return wanted.items() <= (found := self.api.get(f"runs/{run}")).items() and found

        return wait_for(reached, f"run {run} to have {wanted}")

    def offered(self, address, shows, **buttons):
        """Each opens the view, and has exactly these buttons once it shows that text."""
        for name, page in self.pages.items():
            page.goto(self.url + address)
            expect(page.locator("#view")).to_contain_text(shows)
            found = page.locator("#view").get_by_role("button").all_inner_texts()
            assert [each for each in found if each != "Filter"] == buttons.get(name, []), name

    def does(self, name, label, confirm=None, **fields):
        """By keyboard. With `confirm`, the console must ask first."""
        page = self.pages[name]
        press(page, button(page, label).first)
        if confirm:
            dialog = page.get_by_role("dialog")
            for field, text in fields.items():
                type_in(page, dialog.get_by_label(field), text)
            press(page, button(dialog, confirm))
            expect(dialog).to_have_count(0)
        return page

    def opened_by(self, name, label):
        """The id of the rerun, from the address that the console goes to."""
        with self.pages[name].expect_navigation():
            page = self.does(name, label, "Start the rerun")
        return page.url.rpartition("id=")[2]


@pytest.fixture
def up(world):
    return SimpleNamespace(url=world.service.url, lab=world.lab)


@pytest.fixture
def two_replicas(faultwright, tmp_path, needs_server):
    """They take the requests in turn, so no two steps of one action reach the same."""
    with ExitStack() as stack:
        postgres, temporal = map(stack.enter_context, (Postgres(), Temporal(tmp_path / "temporal")))
        database, lab = postgres.new_database(), Lab(tmp_path / "lab")
        replicas = [Replica(faultwright, database, temporal.address, *OURS) for _ in range(2)]
        urls, port = " ".join(each.ready().url for each in replicas), stack.enter_context(reserve_port())
        port = port.getsockname()[1]
        stack.enter_context(caddy(tmp_path / "caddy", IN_TURN, port, PORT=port, REPLICAS=urls))
        url = f"http://127.0.0.1:{port}"
        Api(url).worker(faultwright, "lab-1", "--lab", lab.inventory, plugins=OURS).ready()
        yield SimpleNamespace(url=url, lab=lab)


# It comes first, because the address lasts only ten minutes.
def test_the_address_that_up_prints_signs_in_once_and_the_command_prints_another(new_page, world):
    printed = world.service.process.until_it_says(r"Sign in +(\S+)")[1]
    first, second = new_page(), new_page()
    first.goto(printed)
    expect(first.get_by_role("banner")).to_contain_text("admin (operator)")
    assert first.url == f"{world.service.url}/"
    second.goto(printed)
    expect(second.get_by_text("the address has been used, or has expired")).to_be_visible()
    second.goto(another := world.faultwright.forked("console", "--server", world.service.url).out.strip())
    expect(second.get_by_role("heading", name="The lab")).to_be_visible()
    assert TOKEN not in world.service.process.out + another + first.evaluate("JSON.stringify(localStorage)")


def pause_answer_rerun_and_cancel(team):
    run = team.asking(MANUAL)
    view, steering = f"?view=run&id={run}", ["Pause", "Cancel"]
    team.offered(view, "pull PSU 2", owner=steering, operator=[*steering, "Continue", "Abort"])
    page = team.does("operator", "Pause", "Pause the run", long="30m")
    expect(page.get_by_text("operator paused it. The rig may be touched.")).to_be_visible()
    expect(button(team.pages["owner"], "Pause")).to_have_count(0)
    assert team.pages["owner"].locator("#view button").all_inner_texts() == ["Cancel"]
    team.does("operator", "Unpause", "Let it go on")
    team.until(run, paused=None)
    type_in(page, page.get_by_label("Note"), "it is out")
    team.does("operator", "Continue")
    ended = team.until(run, outcome="passed")
    assert [(each["by"], each["note"]) for each in ended["decisions"]] == [("operator", "it is out")]

    team.offered(view, "every expectation held", **RERUNS)
    again = team.opened_by("stranger", "Rerun")
    team.until(again, state="waiting", submitted_by="stranger", labels={"reruns": run})
    page = team.does("stranger", "Cancel")
    expect(button(page, "Go back")).to_be_focused()
    page.keyboard.press("Enter")
    assert team.api.get(f"runs/{again}")["cancelled_by"] is None
    team.does("stranger", "Cancel", "Cancel the run")
    team.until(again, outcome="incomplete", cancelled_by="stranger")


def abort_at_a_mismatch_and_rule_on_it(team):
    run, answers = team.asking(MISMATCH, on_mismatch="ask"), ["Continue", "Abort"]
    team.offered("", "The fault is still in place", owner=answers, operator=answers)
    team.does("owner", "Abort", "Abort")
    assert team.until(run, outcome="failed")["decisions"][0]["by"] == "owner"
    team.offered(f"?view=run&id={run}", "Mismatches", **RERUNS | {"operator": ["Rerun", "Record a ruling"]})
    page = team.does("operator", "Record a ruling")
    tab_to(page, page.get_by_role("combobox", name="Ruling"))
    page.keyboard.press("ArrowDown")
    type_in(page, page.get_by_label("Reason"), "the scenario is wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("operator ruled phase 1 a false positive: the scenario is wrong")).to_be_visible()


def settle_a_doubt(team, lab):
    run = team.asking(fault("murky"))
    team.offered("", "exited 1", operator=["It landed", "It did not land", "Abort"])
    page = team.does("operator", "It did not land")
    expect(page.get_by_role("dialog")).to_contain_text("the rig gets it twice")
    page.keyboard.press("Escape")
    team.does("operator", "It landed", "It landed")
    team.until(run, outcome="passed")
    assert lab.devices["a"].count("inject", run) == 1


def quarantine_drain_and_release(team):
    team.offered("?view=rig&name=a", "Past runs", operator=["Quarantine"])
    team.does("operator", "Quarantine", "Quarantine it", Reason="it rattles")
    team.offered("?view=hosts", "lab-1", operator=["Drain"])
    team.does("operator", "Drain", "Drain it", Reason="new kernel")
    assert (
        team.api.get("hosts")["hosts"][0]["drained"].items()
        >= {"by": "operator", "reason": "new kernel"}.items()
    )
    team.does("operator", "Undrain", "Undrain it")
    assert team.api.get("hosts")["hosts"][0]["drained"] is None
    team.offered("", "by operator: it rattles", operator=["Release"])
    team.does("operator", "Release", "Release it")
    assert team.api.get("rigs")["rigs"][0].items() >= {"state": "free", "released_by": "operator"}.items()


def cancel_and_rerun_a_suite(team):
    runs = [
        {"scenario": scenario(phase, rig=rig), "files": FILES}
        for phase, rig in ((HEALTHY, "a"), (MANUAL, "b"))
    ]
    suite = team.owners.ask("POST", "suites", json={"runs": runs}).json()
    team.until(suite["runs"][0]["id"], outcome="passed")
    team.offered(f"?view=suite&id={suite['id']}", "1 passed", owner=["Cancel"], operator=["Cancel"])
    team.does("owner", "Cancel", "Cancel the suite")
    again = team.api.get(f"suites/{team.opened_by('stranger', 'Rerun what did not pass')}")
    assert (again["reruns"], [run["rig"] for run in again["runs"]]) == (suite["id"], ["b"])
    assert team.api.get(f"suites/{suite['id']}")["cancelled_by"] == "owner"


@pytest.mark.needs_server
@pytest.mark.timeout(600)
@pytest.mark.parametrize("site", ["up", "two_replicas"])
def test_each_role_can_do_what_it_may_by_keyboard_alone_and_is_offered_nothing_else(site, request, new_page):
    site = request.getfixturevalue(site)
    team = Team(site.url, new_page)
    pause_answer_rerun_and_cancel(team)
    abort_at_a_mismatch_and_rule_on_it(team)
    settle_a_doubt(team, site.lab)
    quarantine_drain_and_release(team)
    cancel_and_rerun_a_suite(team)


def signed_in_at(page, world, address=""):
    page.goto(world.service.url + address)
    sign_in(page, TOKEN)


def card(page, run):
    return page.get_by_role("group", name=run)


def test_a_double_click_gives_one_answer_and_no_button_takes_the_place_of_another(page, world):
    def asking(rig):
        world.question(run := world.submit(MANUAL, rig=rig))
        expect(card(page, run)).to_be_visible()
        return run

    def places():
        return [each.bounding_box() for each in region(page, "Questions").get_by_role("button").all()]

    posts = []
    page.on("request", lambda request: "decision" in request.url and posts.append(request.url))
    signed_in_at(page, world)
    first, second = asking("a"), asking("b")
    (go_on := button(card(page, first), "Continue")).hover()
    before, third = places(), asking("bare")
    assert places()[:4] == before
    assert page.title() == "(3 waiting) The lab · Faultwright"

    go_on.dblclick()
    assert world.service.finished(first)["outcome"] == "passed"
    expect(card(page, first)).to_contain_text("closed")
    assert places()[:4] == before
    page.mouse.down()  # A slow second click.
    page.mouse.up()
    page.mouse.move(0, 0)
    expect(card(page, first)).to_have_count(0)
    assert posts == [f"{world.service.url}/v1/runs/{first}/decision?if_pause=none"]
    assert {world.service.get(run)["state"] for run in (second, third)} == {"waiting"}


def test_a_live_run_says_what_it_does_and_its_output_and_evidence_open(page, world):
    soak = {"captures": 2, "interval": "1h", **HEALTHY}
    world.lab.arm("in-restore")
    run = world.submit(fault("plain"), soak, name=HOSTILE)
    signed_in_at(page, world, f"?view=output&id={run}")
    state = page.locator("#view .verdict")
    expect(page.get_by_text("the inject command of 'plain'")).to_be_visible()
    expect(state).to_contain_text("waiting before phase 2: capture 2 of 2, until")
    expect(state.locator("time")).to_have_attribute("datetime", world.service.get(run)["resumes_at"])
    world.post(f"runs/{run}/cancel")
    held = world.lab.caught()
    expect(state).to_have_text("restoring the rig, since it was cancelled by admin")
    expect(page.get_by_text("the restore command").locator("..")).to_contain_text("not ended")
    held.release()
    expect(page.get_by_text("the restore command").locator("..")).to_contain_text("exited 0")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"incomplete {HOSTILE}")
    assert_accessible(page)

    press(page, link(page, "Evidence"))
    press(page, link(page, "input/parts.txt"))
    expect(page.locator("pre")).to_have_text(FILES["parts.txt"])
    with page.expect_download() as saved:
        press(page, button(page, "Save the file"))
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == (
        "parts.txt",
        FILES["parts.txt"],
    )


def test_an_answer_that_did_not_reach_the_service_names_its_run_until_the_service_is_back(page, world):
    world.question(run := world.submit(MANUAL, name="a supply goes"))
    signed_in_at(page, world)
    tab_to(page, button(page, "Continue"))
    world.service.process.sigkill()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").last).to_contain_text(
        f"“Continue” for a supply goes on a (run {run}) may not have arrived"
    )
    expect(page).to_have_title("(no news) The lab · Faultwright")
    assert_accessible(page)
    world.service.start()
    expect(page.locator("#messages")).to_have_text("")
    page.keyboard.press("Enter")
    assert world.service.finished(run)["outcome"] == "passed"
