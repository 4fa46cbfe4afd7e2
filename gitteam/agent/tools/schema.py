"""Describes tools to the API, in few bytes because every request repeats them."""

from functools import cache
from typing import Any

from pydantic import BaseModel

from gitteam.agent.base import Tool

_KEPT_KEYWORDS = ("type", "description", "enum", "const", "required")


def definition(tool: Tool[Any]) -> dict[str, Any]:
    arguments: type = tool.arguments
    schema = tool.schema or _schema_of(arguments)
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


def input_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the schema without titles, defaults, bounds, references, nulls and unknown keywords.

    The API refuses some of them, and whatever runs the tool still checks them all.
    """
    simple = _simplified(schema, schema.get("$defs") or schema.get("definitions") or {})
    kept: dict[str, Any] = {key: simple[key] for key in ("properties", "required") if key in simple}
    return {"type": "object", "properties": {}, **kept}


@cache
def _schema_of(arguments: type[BaseModel]) -> dict[str, Any]:
    return input_schema(arguments.model_json_schema())


def _simplified(schema: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(schema, dict):
        return {}
    simple = {key: schema[key] for key in _KEPT_KEYWORDS if key in schema}
    if "$ref" in schema:
        # A recursive type is expanded only once.
        others = dict(definitions)
        return _simplified(others.pop(schema["$ref"].rpartition("/")[2], {}), others) | simple
    if "items" in schema:
        simple["items"] = _simplified(schema["items"], definitions)
    if "properties" in schema:
        simple["properties"] = {
            name: _simplified(value, definitions) for name, value in schema["properties"].items()
        }
    listed = schema.get("anyOf") or schema.get("oneOf") or ()
    choices = [_simplified(choice, definitions) for choice in listed]
    choices = [choice for choice in choices if choice.get("type") != "null"]
    if len(choices) > 1:
        return {"anyOf": choices} | simple
    return choices[0] | simple if choices else simple
