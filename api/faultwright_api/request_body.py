"""Reads a submission from a request: JSON, or a multipart form as `curl -F` sends it."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException

from faultwright.errors import FaultwrightError
from faultwright.records.requests import RunOptions, Submission
from faultwright.scenario.bundle import Bundle
from faultwright.scenario.named_files import MAX_FILES, MAX_REQUEST_BYTES
from faultwright.wording import clip
from faultwright_api.problems import describe_errors

ModelT = TypeVar("ModelT", bound=BaseModel)

_FILE_NAME = re.compile(rb"[^\n:{]+\.\w+")
_PAIRS = {"label": "labels", "var": "variables"}
"""The form's fields that are `KEY=VALUE` and may be repeated, with their names in a submission."""
_IMAGE = {"image": "url", "sha256": "sha256", "build": "build"}
"""The form's fields that name the image, with their keys in a submission's `image`."""
_FORM = {
    "type": "object",
    "required": ["scenario"],
    "properties": {
        "scenario": {"type": "string", "format": "binary"},
        "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
        "label": {"type": "array", "items": {"type": "string"}, "description": "KEY=VALUE"},
        "var": {"type": "array", "items": {"type": "string"}, "description": "KEY=VALUE"},
        "callback_url": {"type": "string"},
        "rig": {"type": "string"},
        "priority": {"type": "integer"},
        "image": {"type": "string", "description": "The image's URL."},
        "sha256": {"type": "string"},
        "build": {"type": "string"},
    },
}


def json_body(model: type[BaseModel], **others: Any) -> dict[str, Any]:
    """The OpenAPI description of a large body, which its route reads only after checking the token."""
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"required": True, "content": {"application/json": {"schema": schema}, **others}}


REQUEST_BODY = json_body(Submission, **{"multipart/form-data": {"schema": _FORM}})


def parse(model: type[ModelT], body: bytes) -> ModelT:
    try:
        return model.model_validate(_json("the body", body))
    except ValidationError as error:
        raise FaultwrightError(describe_errors(error.errors())) from None


def refuse_image_in_query(request: Request) -> None:
    """To ignore it would test whatever the rig holds."""
    if _IMAGE.keys() & request.query_params.keys():
        raise FaultwrightError("image: name it in the body, and not in the query")


async def read(request: Request) -> tuple[Bundle, RunOptions]:
    refuse_image_in_query(request)
    try:
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            return await _from_form(request)
        return await run_in_threadpool(_from_json, await request.body())
    except ValidationError as error:
        raise FaultwrightError(describe_errors(error.errors())) from None


def _from_json(body: bytes) -> tuple[Bundle, RunOptions]:
    submission = parse(Submission, body)
    return submission.bundle(), submission.options()


@asynccontextmanager
async def _form(request: Request) -> AsyncIterator[FormData]:
    try:
        async with request.form(max_files=MAX_FILES, max_fields=200, max_part_size=MAX_REQUEST_BYTES) as form:
            yield form
    except HTTPException as error:
        # The parser answers 400, and the same files in JSON get a 422.
        if error.detail.startswith("Too many files"):
            raise FaultwrightError(f"files: more than the limit of {MAX_FILES:,} files") from None
        raise


async def _from_form(request: Request) -> tuple[Bundle, RunOptions]:
    files: list[tuple[str, bytes]] = []
    fields: list[tuple[str, Any]] = []
    pairs: dict[str, list[tuple[str, str]]] = {}
    scenario: tuple[str, bytes] | None = None
    maybe_images: dict[str, str] = {}
    async with _form(request) as form:
        for key, part in form.multi_items():
            upload = isinstance(part, UploadFile)
            data = await part.read() if isinstance(part, UploadFile) else part.encode(errors="replace")
            filename = part.filename if isinstance(part, UploadFile) else None
            if key in ("scenario", "files") and not upload and _FILE_NAME.fullmatch(data):
                raise FaultwrightError(f"{key}: this is a file's name. Send the file with: -F {key}=@FILE")
            if key in _IMAGE and upload:
                maybe_images[key] = filename or key
            if key == "scenario":
                if scenario:
                    raise FaultwrightError("'scenario' is given twice. Send one request for each scenario")
                scenario = (filename or "scenario.yaml", data)
            elif upload:
                # `-F boards/a.json=@a.json` gives the path; `-F files=@a.json` leaves it to the file's name.
                files.append((key if {".", "/"} & set(key) else filename or key, data))
            elif key in _PAIRS:
                name, sign, value = str(part).partition("=")
                if not sign:
                    raise FaultwrightError(f"{key}: {clip(name, 200)!r} must look like KEY=VALUE")
                pairs.setdefault(_PAIRS[key], []).append((name, value))
            else:
                fields.append((key, _json(key, data) if data.startswith(b"{") else part))
    if scenario is None:
        raise FaultwrightError("scenario: it is missing. Send it with: -F scenario=@FILE")
    _refuse_uploaded_images(maybe_images, [scenario, *files])
    options = _without_duplicates(
        [*fields, *((key, _without_duplicates(each)) for key, each in pairs.items())]
    )
    path = str(options.pop("scenario_path", scenario[0]))
    variables = Submission(scenario="", variables=options.pop("variables", {})).variables
    bundle = Bundle(path, _without_duplicates([*files, (path, scenario[1])]), path, variables)
    if not isinstance(options.get("image"), dict) and _IMAGE.keys() & options.keys():
        options["image"] = {key: options.pop(field) for field, key in _IMAGE.items() if field in options}
    return bundle, RunOptions.model_validate(options)


def _refuse_uploaded_images(names: dict[str, str], files: list[tuple[str, bytes]]) -> None:
    """Any field may carry a scenario's file. One that no file mentions would be ignored, image or not."""
    for key, name in names.items():
        if not any(name.encode(errors="replace") in data for other, data in files if other != name):
            raise FaultwrightError(
                f"{key}: this takes text, and not a file. An image is named by its URL and digest: "
                "-F image=URL -F sha256=DIGEST"
            )


def _json(what: str, data: bytes) -> Any:
    try:
        return json.loads(data, object_pairs_hook=_without_duplicates)
    except (ValueError, RecursionError) as error:
        raise FaultwrightError(f"{clip(what, 80)} is not valid JSON: {error}") from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise FaultwrightError(f"{clip(key, 200)!r} is given twice. Keep one")
        found[key] = value
    return found
