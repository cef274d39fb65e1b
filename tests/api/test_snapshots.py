"""What users build on changes only on purpose. UPDATE_SNAPSHOTS=1 writes the snapshots anew."""

import json
import os
from pathlib import Path

from faultwright.config.locate import PREFIX
from faultwright.config.settings import Settings

SNAPSHOTS = Path(__file__).parents[1] / "snapshots"


def pinned(name, text):
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        (SNAPSHOTS / name).write_text(text, encoding="utf-8")
    return (SNAPSHOTS / name).read_text(encoding="utf-8")


def test_the_openapi_document_is_as_pinned(api):
    document = api.get("/openapi.json").json()
    # These come with each release and each installed vertical.
    del document["info"]["version"]
    for path in ("/v1/runs", "/v1/suites", "/v1/schedules"):
        del document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["examples"]
    text = json.dumps(document, indent=1, sort_keys=True) + "\n"
    assert text.splitlines() == pinned("openapi.json", text).splitlines()


def test_the_settings_and_their_defaults_are_as_pinned():
    def default(field):
        return (
            "(depends on the machine)"
            if field.default_factory
            else ""
            if field.default is None
            else field.default
        )

    lines = sorted(
        f"{PREFIX}{name.upper()}={default(field)}" for name, field in Settings.model_fields.items()
    )
    assert lines == pinned("settings.txt", "\n".join(lines) + "\n").splitlines()
