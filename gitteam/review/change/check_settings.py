"""Recognises the settings of linters, type checkers, coverage tools and test runners."""

import configparser
import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from gitteam.toml import parse_toml

_TOOLS = re.compile(
    r"(pytest|tox|nox|conftest|hatch|coverage|codecov|coveralls|mypy|(based)?pyright|pyre|pyrefly"
    r"|ty|pytype|ruff|flake8|pep8|pycodestyle|pydocstyle|isort|black|yapf|style|bandit|semgrep"
    r"|jest|vitest|vite|mocha|ava|tap|karma|jasmine|playwright|cypress|wdio|nyc|c8|stryker"
    r"|[tj]sconfig|flowconfig|biome|rome|deno|bunfig|prettier|xo|[jt]shint|knip|dprint|turbo"
    r"|golangci|staticcheck|revive|clippy|rustfmt|nextest|deny|tarpaulin|rubocop|rspec|simplecov"
    r"|phpunit|phpstan|psalm|phpcs|checkstyle|spotbugs|pmd|detekt|jacoco|scalafmt|scalafix|credo"
    r"|clang|shellcheck|sqlfluff|codespell|typos|vale|sonar|codeclimate|editorconfig|analysis"
    r"|\w*lint(er)?)(rc|ignore|config|file)?"
)
_SETTINGS_SUFFIX = re.compile(r"\.(toml|ini|cfg|conf|ya?ml|json[c5]?|xml|neon|dist|properties)|")
_CI_FILE = re.compile(
    r"^\.(github/(workflows|actions|linters)|circleci|buildkite|ci|husky|cargo)/|(^|/)ci/"
    r"|(^|/)(\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|Jenkinsfile|(GNU)?[Mm]akefile"
    r"|[Jj]ustfile|Taskfile\.ya?ml|Rakefile|(ci|check|lint|test|run[-_]?tests?)\.(sh|bash)"
    r"|conftest\.py|noxfile\.py|\.pre-commit-config\.yaml)$"
)
_MANIFESTS = ("pyproject.toml", "Cargo.toml", "setup.cfg", "package.json", "composer.json")
# Every other part of a manifest counts as settings, so that an unknown tool's are not missed.
_ABOUT_THE_PACKAGE = re.compile(
    r"project|package|metadata|options.*|build-system|dependency-groups|.*[dD]ependencies"
    r"|require(-dev)?|name|version|description|keywords|authors?|license|repository|homepage|bugs"
    r"|main|module|types|exports|files|bin|engines|features|tool\.(poetry|setuptools|uv|flit)"
)


def is_settings_file(path: str) -> bool:
    name = PurePosixPath(path.lower())
    words = re.split(r"[._-]", name.name)
    # `jest.config.js` holds settings, but `coverage.py` is a program.
    holds_settings = (
        name.name.startswith(".")
        or _SETTINGS_SUFFIX.fullmatch(name.suffix)
        or not {"config", "conf", "setup", "workspace"}.isdisjoint(words)
    )
    return bool(_CI_FILE.search(path) or (holds_settings and any(map(_TOOLS.fullmatch, words))))


def is_manifest(path: str) -> bool:
    return PurePosixPath(path).name in _MANIFESTS


def changed_settings(path: str, old: bytes, new: bytes) -> list[str]:
    """Name the parts of a manifest that differ, other than those that describe the package."""
    try:
        before, after = (dict(_tables(path, data)) for data in (old, new))
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return ["all of it, since it cannot be parsed"]
    changed = (name for name in before | after if before.get(name) != after.get(name))
    return [name for name in changed if not _ABOUT_THE_PACKAGE.fullmatch(name)]


def _tables(path: str, data: bytes) -> Iterator[tuple[str, Any]]:
    text = data.decode("utf-8-sig")
    if path.endswith(".cfg"):
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        yield from ((name, dict(parser[name])) for name in parser.sections())
        return
    document = json.loads(text or "{}") if path.endswith(".json") else parse_toml(text)
    for name, value in document.items():
        if name in ("tool", "workspace"):
            yield from ((f"{name}.{inner}", table) for inner, table in value.items())
        else:
            yield name, value
