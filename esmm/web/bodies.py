"""Reads a request's fields from its query string, JSON or form, and describes those three for OpenAPI."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import orjson
from pydantic import ValidationError
from starlette.datastructures import UploadFile
from starlette.requests import Request

from esmm.errors import UsageError
from esmm.web.policy import MOST_PARTS, Rejection
from esmm.web.schemas import Fields

A = TypeVar("A", bound=Fields)
Files = dict[str, list[UploadFile]]

_FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")


@asynccontextmanager
async def received(request: Request, model: type[A], *uploads: str) -> AsyncIterator[tuple[A, Files]]:
    """The request's fields, and its files under the names in `uploads`. The files last as long as the block."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    pairs = request.query_params.multi_items()
    if request.method in ("PUT", "PATCH"):  # Their `id` says where to write.
        pairs = [pair for pair in pairs if pair[0] != "id"]
    files: Files = {name: [] for name in uploads}
    if kind not in _FORMS:
        yield _parsed(model, pairs, await _json(request, kind)), files
        return
    async with request.form(max_files=MOST_PARTS, max_fields=200) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                pairs.append((name, value))
            elif name in files:
                files[name].append(value)
            else:
                raise UsageError(
                    f"{name} cannot be a file; send files as {' or '.join(uploads)}"
                    if uploads
                    else "this takes no files"
                )
        yield _parsed(model, pairs, {}), files


def _parsed(model: type[A], pairs: Iterable[tuple[str, Any]], fields: dict[str, Any]) -> A:
    repeated: dict[str, list[Any]] = {}
    for name, value in [*pairs, *fields.items()]:
        repeated.setdefault(name, []).append(value)
    try:
        return model.model_validate({name: each if each[1:] else each[0] for name, each in repeated.items()})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name = str(error["loc"][0]) if error["loc"] else "the request"
        if name == "operations":  # Among a thousand, say which.
            raise UsageError(f"{'.'.join(map(str, error['loc'][:3]))}: {error['msg']}") from None
        if error["type"] != "extra_forbidden":
            raise UsageError(f"{name}: {error['msg']}") from None
        if name.endswith("file"):
            raise UsageError(f"{name} must be an upload, as in `curl -F {name}=@photo.jpg`") from None
        known = f"; choose from {', '.join(model.model_fields)}" if model.model_fields else ""
        raise UsageError(f"there is no field {name!r}{known}") from None


async def _json(request: Request, kind: str) -> dict[str, Any]:
    if not (body := await request.body()):
        return {}
    if kind != "application/json":
        raise Rejection(415, "send application/json or multipart/form-data")
    try:
        fields = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise UsageError(f"the body is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise UsageError("the body must be a JSON object")
    return fields


def as_parameters(model: type[Fields]) -> dict[str, Any]:
    properties = model.model_json_schema()["properties"]
    return {
        "parameters": [{"name": name, "in": "query", "schema": each} for name, each in properties.items()]
    }


def as_body(model: type[Fields], *uploads: str) -> dict[str, Any]:
    schema = model.model_json_schema()
    for name, inner in schema.pop("$defs", {}).items():  # OpenAPI would look for these at its own root.
        schema = orjson.loads(
            orjson.dumps(schema).replace(b'{"$ref":"#/$defs/%b"}' % name.encode(), orjson.dumps(inner))
        )
    files = {name: {"type": "array", "items": {"type": "string", "format": "binary"}} for name in uploads}
    form = schema | {"properties": schema["properties"] | files}
    content = {"multipart/form-data": {"schema": form}} if uploads else {}
    if model.model_fields:
        content["application/json"] = {"schema": schema}
    return {"requestBody": {"content": content}}
