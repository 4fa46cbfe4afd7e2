"""Tools as the API is told of them, in few bytes: every request repeats them."""

from functools import cache
from typing import Any

from pydantic import BaseModel

from gitteam.agent.base import Tool

_KEPT_KEYWORDS = ("type", "description", "enum", "const", "required")


def definition(tool: Tool[Any]) -> dict[str, Any]:
    arguments: type = tool.arguments
    schema = tool.schema or _input_schema(arguments)
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


@cache
def _input_schema(arguments: type[BaseModel]) -> dict[str, Any]:
    schema = arguments.model_json_schema()
    schema.pop("description", None)
    return _lean(schema, schema.get("$defs", {}))


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without titles, defaults, bounds, references and nulls. pydantic still checks them all."""
    lean = {key: schema[key] for key in _KEPT_KEYWORDS if key in schema}
    if "$ref" in schema:
        return _lean(definitions[schema["$ref"].rpartition("/")[2]], definitions) | lean
    if "anyOf" in schema:
        choices = [_lean(c, definitions) for c in schema["anyOf"] if c.get("type") != "null"]
        return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | lean
    if "items" in schema:
        lean["items"] = _lean(schema["items"], definitions)
    if "properties" in schema:
        lean["properties"] = {
            name: _lean(value, definitions) for name, value in schema["properties"].items()
        }
    return lean
