"""The files of `/docs`, and the examples that it shows."""

import jsonschema

from faultwright_api import openapi

FOR_WORKERS = {"register_host", "send_output", "find_missing_evidence"}


def test_the_page_allows_no_inline_script_and_no_other_site(api):
    policy = api.get("/docs").headers["content-security-policy"]
    sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
    assert sources == {"'none'", "'self'", "data:"} and "script-src 'self';" in policy


def test_a_browser_fetches_the_viewer_again_only_if_it_has_changed(api):
    first = api.get("/docs/swagger-ui-bundle.js")
    assert first.headers["cache-control"] == "no-cache"
    assert api.get(first.url, headers={"if-none-match": first.headers["etag"]}).status_code == 304
    assert api.get(first.url, headers={"if-none-match": '"older"'}).content == first.content


def test_no_other_file_of_the_viewers_package_is_served(api):
    assert api.get("/docs/__init__.py").status_code == 404


def test_each_body_that_a_person_sends_has_an_example_that_fits_its_schema(api):
    document = api.get("/openapi.json").json()
    for operation in (each for path in document["paths"].values() for each in path.values()):
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        if body and operation["operationId"] not in FOR_WORKERS:
            examples = [each["value"] for each in body.get("examples", {}).values()] or [body.get("example")]
            assert None not in examples, f"{operation['operationId']} needs an example in {openapi.__name__}"
            schema = {**body["schema"], "components": document["components"]}
            for example in examples:
                jsonschema.Draft202012Validator(schema).validate(example)
