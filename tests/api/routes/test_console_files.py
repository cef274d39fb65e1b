import re


def test_a_browser_keeps_the_consoles_files_only_under_their_own_version(api):
    page = api.get("/")
    [version] = set(re.findall(r'"static/(\w+)/', page.text))
    caching = {
        each: api.get(f"/static/{each}/views/lab.js").headers["cache-control"] for each in (version, "old")
    }
    assert page.headers["cache-control"] == "no-store"
    assert caching == {version: "max-age=31536000, immutable", "old": "no-cache"}


def test_nothing_but_its_own_files_is_served(api):
    names = ("index.html", "views", "%2e%2e/docs/docs.js", "%2e%2e/%2e%2e/app.py")
    assert {api.get(f"/static/any/{name}").status_code for name in names} == {404}
