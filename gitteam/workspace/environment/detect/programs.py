"""Knows what common programs do, and what the names that people give to steps mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.workspace.environment.detect.shell import program_and_arguments, words_of
from gitteam.workspace.environment.detect.steps import PUBLISHES, REWRITES, Kind

_PYTHON_LINTERS = (
    *("ruff format", "ruff", "black", "isort", "flake8", "pylint", "pycodestyle", "pyflakes"),
    *("pydocstyle", "bandit", "codespell", "yapf", "autopep8", "pyupgrade", "vulture", "yamllint"),
    *("mypy", "pyright", "basedpyright", "ty", "pyrefly", "deptry", "interrogate"),
)
PYTHON_TOOLS = frozenset({*_PYTHON_LINTERS, "pytest", "nose2", "coverage"} - {"ruff format"})
"""Each is the name of both a program and its package."""
_LINTERS = (
    *_PYTHON_LINTERS,
    *("lint-imports", "eslint", "prettier", "tsc", "tsgo", "vue-tsc", "biome", "oxlint", "oxfmt"),
    *("xo", "standard", "stylelint", "tsd", "knip", "svelte-check", "jshint", "markdownlint"),
    *("go vet", "go fmt", "gofmt", "gofumpt", "goimports", "golangci-lint", "staticcheck"),
    *("cargo fmt", "cargo clippy", "cargo check", "rustfmt"),
    *("shellcheck", "clang-format", "clang-tidy", "rubocop"),
)
_TEST_RUNNERS = {
    "python": ("pytest", "unittest", "nose2", "nosetests", "trial", "python manage.py test"),
    "node": ("jest", "vitest", "mocha", "ava", "tap", "tape", "uvu", "jasmine", "bun test"),
    "go": ("go test", "gotestsum"),
    "rust": ("cargo test", "cargo nextest"),
    "other": ("ctest", "meson test", "rspec", "phpunit", "prove", "bats"),
}
_BUILDERS = ("go build", "cargo build", "cmake", "meson", "ninja", "./configure")
_REPORTERS = ("coverage", "diff-cover", "sphinx-build", "mkdocs", "build", "check-manifest")
_HOUSEKEEPING = (
    *("echo", "printf", "cat", "ls", "pwd", "cd", "mkdir", "rm", "cp", "mv", "ln", "touch", "tee"),
    *("chmod", "set", "export", "unset", "source", ".", "true", ":", "exit", "which", "sleep"),
    *("fi", "done", "esac", "}", "env", "printenv", "apt", "apt-get", "brew", "choco"),
    *("pip", "pip3", "pipx", "venv", "virtualenv", "corepack", "nvm", "rustup", "git config"),
    *("uv pip", "uv sync", "uv venv", "uv python", "uv tool", "go mod download", "go install"),
    *("poetry install", "poetry sync", "poetry config", "poetry env", "poetry self", "go get"),
    *("pdm install", "pdm sync", "pdm use", "flit install", "hatch env", "cargo install"),
    *("npm ci", "npm install", "npm i", "npm config", "pnpm install", "pnpm i", "yarn install"),
    *("bun install", "cargo fetch", "git fetch", "git submodule", "pre-commit install"),
    *("git ls-files", "grep -zE", "grep -zvE", "cut", "sort", "awk", "shopt", "npm rm"),
)
_PUBLISHERS = (
    *("git push", "docker push", "twine", "codecov", "coveralls", "goreleaser", "scp", "ssh"),
    *("rsync", "aws", "gcloud", "kubectl", "helm", "terraform apply", "vercel", "netlify", "gh"),
)
# Without one of the options below, these change files and succeed.
_FORMATTERS = (
    "ruff format",
    "black",
    "isort",
    "pyupgrade",
    "oxfmt",
    "go fmt",
    "cargo fmt",
    "rustfmt",
)
_TAKE_CHECK_OPTION = ("ruff format", "black", "isort", "cargo fmt")
_FIXING_OPTIONS = "--fix|--fix-only|--unsafe-fixes|--show-fixes|--exit-non-zero-on-fix|-w"
_CHECK_OPTIONS = {"--check", "--check-only", "-c", "--diff", "--no-fix"}
_WRITE_OPTIONS = {"--fix", "--fix-only", "--write", "--in-place", "--apply", "--write-changes"}
_SHORT_WRITE_OPTION = {
    "-w": ("prettier", "gofmt", "gofumpt", "goimports", "codespell"),
    "-i": ("clang-format", "yapf", "autopep8"),
}

_PUBLISH_NAME = re.compile(r"\b(publish|deploy|release|upload)(ing|ment)?\b")
_REWRITE_NAME = re.compile(r"(format|fmt|\bfix)\b")
_OTHER_NAME = re.compile(
    r"\b(bench\w*|fuzz\w*|docs?|watch|serve|start|install|set ?up|prepare|clean|update|generate)\b"
)
_LINT_NAME = re.compile(
    r"\b(\w*lint\w*|types?|typing|typecheck\w*|\w*style|format\w*|fmt|vet|static|mypy|flake8|pep8)\b"
)
_TEST_NAME = re.compile(r"\b(\w*tests?|testing|specs?|unit)\b")


@dataclass(frozen=True)
class KnownProgram:
    tool: str
    kind: Kind | None = None
    language: str = ""
    """It runs tests in this language."""
    refusal: str = ""


def known_program(words: Sequence[str]) -> KnownProgram | None:
    """Describe a command by its program. `words` start with the program's plain name."""
    words = ["pytest" if word == "py.test" else word for word in words if word[:1] != "+"]
    if words[:1] == ["node"] and "--test" in words:
        return KnownProgram("node --test", "test", "node")
    for language, runners in _TEST_RUNNERS.items():
        if tool := _one_of(runners, words):
            only_looks = {"--collect-only", "--co", "--no-run", "bench"} & set(words)
            return KnownProgram(tool) if only_looks else KnownProgram(tool, "test", language)
    if tool := _one_of(_LINTERS, words):
        refusal = REWRITES if _rewrites(tool, set(words)) else ""
        # One project often has several TypeScript configurations, each for other files.
        return KnownProgram(" ".join(words) if tool == "tsc" else tool, "lint", refusal=refusal)
    if tool := _one_of(_PUBLISHERS, words):
        return KnownProgram(tool, refusal=PUBLISHES)
    if tool := _one_of(_BUILDERS, words):
        return KnownProgram(tool, "build")
    if (tool := _one_of(_REPORTERS, words)) and not names_publishing(" ".join(words[:2])):
        return KnownProgram(tool)
    return None


def is_housekeeping(words: Sequence[str]) -> bool:
    """Tell whether a command only prepares the machine or prints something."""
    if words[1:] in (["--version"], ["version"]):
        return True
    if words[:1] == ["yarn"] and all(word.startswith("-") for word in words[1:]):
        return True
    return not words or bool(_one_of(_HOUSEKEEPING, words))


def names_publishing(name: str) -> bool:
    return bool(_PUBLISH_NAME.search(_plain(name)))


def names_other_work(name: str) -> bool:
    return bool(_OTHER_NAME.search(_plain(name)))


def seems_to_rewrite(name: str, command: str) -> bool:
    """Tell from its name that an unknown command formats files, unless it says that it checks."""
    return bool(_REWRITE_NAME.search(_plain(name))) and not re.search("check|diff|lint", command)


def as_check(command: str) -> str:
    """Make a formatter or a linter report what it would change, and change nothing."""
    command = re.sub(rf" ({_FIXING_OPTIONS})(?= |$)", "", command)
    program = known_program(program_and_arguments(words_of(command)))
    if program and program.tool == "ruff":
        # The project's settings may turn fixing on.
        return f"{command} --no-fix"
    if program and program.refusal == REWRITES and program.tool in _TAKE_CHECK_OPTION:
        return f"{command} --check"
    return command


def kind_by_name(name: str) -> Kind | None:
    """Guess what a step does from a name such as `test:types` or `scripts/lint.sh`."""
    name = _plain(name)
    if _OTHER_NAME.search(name):
        return None
    if _LINT_NAME.search(name):
        return "lint"
    if _TEST_NAME.search(name):
        return "test"
    if re.search(r"\b(checks?|verify|validate)\b", name):
        return "lint"
    return "build" if re.search(r"\b(build|compile)\b", name) else None


def _plain(name: str) -> str:
    return name.lower().replace("_", " ").replace("latest", "")


def _one_of(commands: Sequence[str], words: Sequence[str]) -> str | None:
    start = " ".join(words[:3]) + " "
    return next((each for each in commands if start.startswith(f"{each} ")), None)


def _rewrites(tool: str, options: set[str]) -> bool:
    if options & _WRITE_OPTIONS:
        return True
    if any(option in options and tool in tools for option, tools in _SHORT_WRITE_OPTION.items()):
        return True
    return tool in _FORMATTERS and not options & _CHECK_OPTIONS
