"""What a person sees in the Temporal UI of `faultwright up`, and who is led there."""

import shutil

import httpx
import pytest
from playwright.sync_api import expect

from support import services
from support.lab import HEALTHY, OURS, new_world
from support.processes import Service, wait_for

pytestmark = pytest.mark.xdist_group(__name__)

NAME = "# *a* <b> [x](y) FAN_0 _x_"


@pytest.fixture(scope="module")
def world(tmp_path_factory, needs_server):
    """The setting is for `serve`. It must not make `up` believe that its own UI only reads."""
    with new_world(tmp_path_factory.mktemp("world"), TEMPORAL_UI_READ_ONLY="true") as world:
        yield world


def behind(link):
    """What the UI fetches to fill a page. The page itself answers 200 for any id."""
    return httpx.get(link.replace("/namespaces/", "/api/v1/namespaces/"), timeout=60)


def test_the_list_and_a_run_show_the_scenarios_name_and_plain_words(world, page):
    run = world.submit({**HEALTHY, "wait": "10ms"}, {"action": {"manual": NAME}, **HEALTHY}, name=NAME)
    world.question(run)
    viewer = services.token(world.service.http, "vera", "viewer")
    assert world.service.http.get(f"/v1/runs/{run}", headers=viewer).json()["links"]["temporal_ui"] is None

    listed = f"a-b-x-y-FAN_0-_x_-{run}"
    wait_for(lambda: listed in behind(f"{world.service.ui}/namespaces/default/workflows").text, "the list")
    page.route(lambda url: not url.startswith(world.service.ui), lambda route: route.abort())
    page.goto(f"{world.service.ui}/namespaces/default/workflows")
    page.get_by_role("link", name=listed, exact=True).click()
    expect(page.get_by_role("heading", name=listed)).to_be_visible()
    assert page.url.startswith(world.service.get(run)["links"]["temporal_ui"])
    for row in ("waiting before phase 1: capture", f"phase 2: by hand: {NAME}", "waiting for a decision"):
        expect(page.locator("main")).to_contain_text(row)

    page.get_by_role("tab", name="User Metadata").click()
    summary, details = (
        page.locator("main iframe").nth(each).content_frame.locator("body") for each in (0, 1)
    )
    expect(summary).to_have_text(NAME)
    expect(details).to_have_text(f"waiting for a decision: {NAME}")


def test_a_link_follows_the_ui_to_another_port_and_goes_with_temporals_data(world):
    world.tidy()
    run = world.service.finished(world.submit(HEALTHY))["id"]

    def stop():
        world.service.process.terminate()
        world.service.process.wait(120)

    stop()
    world.service = Service(world.faultwright, [*OURS, "up", "--no-worker"], None)
    link = world.service.get(run)["links"]["temporal_ui"]
    assert link.startswith(f"{world.service.ui}/")
    wait_for(lambda: behind(link).is_success, "the UI")

    stop()
    shutil.rmtree(world.faultwright.home / "service")
    world.service.start()
    world.until(run, lambda found: found["links"]["temporal_ui"] is None)
