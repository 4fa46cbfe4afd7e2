"""Tools as the API is told of them, in few bytes: every request repeats them."""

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
    """A plain object, without titles, defaults, bounds, references, nulls and unknown keywords.

    The API refuses some of them, and whatever runs the tool still checks them all.
    """
    lean = _lean(schema, schema.get("$defs") or schema.get("definitions") or {})
    kept: dict[str, Any] = {key: lean[key] for key in ("properties", "required") if key in lean}
    return {"type": "object", "properties": {}, **kept}


@cache
def _schema_of(arguments: type[BaseModel]) -> dict[str, Any]:
    return input_schema(arguments.model_json_schema())


def _lean(schema: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(schema, dict):
        return {}
    lean = {key: schema[key] for key in _KEPT_KEYWORDS if key in schema}
    if "$ref" in schema:
        # A type that holds itself is spelled out once.
        others = dict(definitions)
        return _lean(others.pop(schema["$ref"].rpartition("/")[2], {}), others) | lean
    if "items" in schema:
        lean["items"] = _lean(schema["items"], definitions)
    if "properties" in schema:
        lean["properties"] = {
            name: _lean(value, definitions) for name, value in schema["properties"].items()
        }
    listed = schema.get("anyOf") or schema.get("oneOf") or ()
    choices = [c for choice in listed if (c := _lean(choice, definitions)).get("type") != "null"]
    if len(choices) > 1:
        return {"anyOf": choices} | lean
    return choices[0] | lean if choices else lean
