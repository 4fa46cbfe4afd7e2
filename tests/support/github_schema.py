"""Checks requests against GitHub's published REST and GraphQL schemas, which `.ci/run` installs."""

import json
import re
from functools import cache
from pathlib import Path

SCHEMAS = Path(__file__).parents[2] / ".tools/github-schema/node_modules/@octokit"
IS_INSTALLED = SCHEMAS.is_dir()


def problems_of(call):
    """List what the schemas forbid in this request."""
    if call.path == "/api/graphql":
        return _graphql_problems(call.body)
    operation = _operation(call.method.lower(), call.path.removeprefix("/api/v3"))
    if not operation:
        return ["There is no such endpoint."]
    return _query_problems(operation, call.query) + _body_problems(operation, call.body)


@cache
def _rest():
    return json.loads((SCHEMAS / "openapi/generated/api.github.com.json").read_bytes())


@cache
def _operation(method, path):
    # `issues/comments` also fits `issues/{number}`, so the fewest placeholders win.
    for template in sorted(_rest()["paths"], key=lambda template: template.count("{")):
        operation = _rest()["paths"][template].get(method)
        if operation and re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", template), path):
            return operation
    return None


def _resolved(node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return _rest()["components"][kind][name]


def _violations(schema, value):
    from jsonschema import Draft4Validator

    validator = Draft4Validator({**schema, "components": _rest()["components"]})
    return [error.message for error in validator.iter_errors(value)]


def _query_problems(operation, query):
    parameters = map(_resolved, operation.get("parameters", ()))
    known = {each["name"]: each for each in parameters if each["in"] == "query"}
    needed = {name for name, each in known.items() if each.get("required")}
    problems = [f"The parameter {name} is missing." for name in needed - set(query)]
    for name, text in query.items():
        if name not in known:
            problems.append(f"There is no parameter {name}.")
            continue
        schema = _resolved(known[name]["schema"])
        value = json.loads(text) if schema.get("type") in ("integer", "boolean") else text
        problems += _violations(schema, value)
    return problems


def _body_problems(operation, body):
    if "requestBody" not in operation:
        return ["It takes no body."] if body else []
    schema = _resolved(operation["requestBody"]["content"]["application/json"]["schema"])
    # GitHub ignores a field that it does not know, so a misspelt one would go unnoticed.
    unknown = set(body) - set(schema.get("properties", body))
    return [f"There is no field {name}." for name in unknown] + _violations(schema, body)


@cache
def _graphql_schema():
    from graphql import build_client_schema

    described = json.loads((SCHEMAS / "graphql-schema/schema.json").read_bytes())
    return build_client_schema(described.get("data", described), assume_valid=True)


def _graphql_problems(body):
    from graphql import parse, validate
    from graphql.execution.values import get_variable_values

    schema, document = _graphql_schema(), parse(body["query"])
    definitions = document.definitions[0].variable_definitions or ()
    values = get_variable_values(schema, definitions, body.get("variables", {}))
    errors = [*validate(schema, document), *(values if isinstance(values, list) else ())]
    return [error.message for error in errors]
