"""The API's description in OpenAPI, made from the types of its operations."""

import re
from importlib.metadata import version
from typing import Any

from flask import Response
from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaValue

from device.console.operation import OPERATIONS, Endpoint, places
from device.schema.message import Message

SECURITY = {
    "token": {"type": "http", "scheme": "bearer"},
    "session": {"type": "apiKey", "in": "cookie", "name": "doorvault"},
}


class Refusal(Message):
    """Why a request was refused."""

    error: str


def describe() -> JsonSchemaValue:
    paths: dict[str, JsonSchemaValue] = {}
    schemas: JsonSchemaValue = {}
    for one in OPERATIONS:
        path = "/api" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", one.path)
        paths.setdefault(path, {})[one.method.lower()] = _entry(one, schemas)
    info = {"title": "doorvault", "version": version("doorvault")}
    components = {"schemas": schemas, "securitySchemes": SECURITY}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": components}


def _entry(one: Endpoint, schemas: JsonSchemaValue) -> JsonSchemaValue:
    def schema_of(kind: Any) -> JsonSchemaValue:
        schema = TypeAdapter(kind).json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(schema.pop("$defs", {}))
        return schema

    def content(schema: JsonSchemaValue, media: str = "application/json") -> JsonSchemaValue:
        return {"content": {media: {"schema": schema}}}

    if one.answer_type is type(None):
        done = {"204": {"description": "Done."}}
    elif one.answer_type is Response:
        done = {"200": {"description": "The file.", **content({}, "application/octet-stream")}}
    else:
        done = {"200": {"description": "Done.", **content(schema_of(one.answer_type))}}
    entry: JsonSchemaValue = {
        "operationId": one.act.__name__,
        "summary": " ".join((one.act.__doc__ or "").split()),
        "description": f"Needs the role {one.role}{'' if one.tokens else ', signed in with a password'}.",
        "parameters": [
            {"name": at, "in": "path", "required": True, "schema": {"type": "string"}} for at in places(one.path)
        ],
        "security": [{"session": []}, *([{"token": []}] if one.tokens else [])],
        "responses": done | {"default": {"description": "Refused.", **content(schema_of(Refusal))}},
    }
    request = schema_of(one.fields)
    if one.method == "GET":
        entry["parameters"] += [
            {"name": at, "in": "query", "schema": kind} for at, kind in request["properties"].items()
        ]
    elif one.upload:
        request["properties"]["file"] = {"type": "string", "contentMediaType": "application/octet-stream"}
        request.setdefault("required", []).append("file")
        entry["requestBody"] = content(request, "multipart/form-data")
    elif request["properties"]:
        entry["requestBody"] = content(request)
    return entry
