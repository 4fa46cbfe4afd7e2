"""Detects a project's set-up and CI commands from its tracked manifests and lock files."""

import json
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from gitteam.config import Config
from gitteam.git.command import Git
from gitteam.git.index import tracked_files

LOCK_FILES = (
    *("uv.lock", "poetry.lock", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    *("Cargo.lock", "go.sum"),
)
_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml")
_AUXILIARY_FOLDER = re.compile(
    r"(^|/)(\..*|docs?|examples?|samples?|tests?|testdata|fixtures|vendor|third_party|templates)(/|$)"
)
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?|base))?\.txt")


@dataclass(frozen=True)
class Recipe:
    setup: str = ""
    ci: str = ""
    relock: str = ""
    """This command updates the lock files to match the manifests."""
    installs: tuple[str | None, ...] = ()
    """`setup` installs into these folders. None stands for a folder outside the project."""


@dataclass(frozen=True)
class _Folder:
    path: Path
    tracked: frozenset[str]

    def has(self, *names: str) -> bool:
        return not self.tracked.isdisjoint(names)

    def has_python_tests(self) -> bool:
        return any(map(_TEST_FILE.search, self.tracked))

    def text(self, name: str) -> str:
        with suppress(OSError):
            return (self.path / name).read_text("utf-8-sig", "replace") if self.has(name) else ""
        return ""

    def table(self, name: str, parse: Callable[[str], Any], *keys: str) -> dict[str, Any]:
        """Return the table at `keys`, or {} if the manifest is broken (its tool will say so)."""
        with suppress(ValueError, LookupError, TypeError):
            value = parse(self.text(name))
            for key in keys:
                value = value[key]
            return dict(value)
        return {}


def with_detected(config: Config, root: Path) -> Config:
    if config.ci is not None and config.setup is not None:
        return config
    found = detect(root)
    return replace(
        config,
        ci=(found.ci or None) if config.ci is None else config.ci,
        setup=found.setup if config.setup is None else config.setup,
    )


def detect(root: Path) -> Recipe:
    tracked = tracked_files(Git(root))
    top = _Folder(root, frozenset(tracked))
    parts = _recipes(top)
    for name in _subprojects(tracked, top):
        inside = frozenset(each[len(name) + 1 :] for each in tracked if each.startswith(f"{name}/"))
        parts += [_in_subfolder(part, name) for part in _recipes(_Folder(root / name, inside))]
    if not any(part.ci for part in parts) and top.has_python_tests():
        has_pytest = shutil.which("pytest")
        parts.append(Recipe(ci="python3 -m pytest") if has_pytest else _with_pip(top, []))
    uses_pre_commit = top.has(".pre-commit-config.yaml") and shutil.which("pre-commit")
    if uses_pre_commit and (root / ".git/hooks/pre-commit").exists():
        parts.append(Recipe("pre-commit install-hooks", installs=(None,)))
    return Recipe(
        setup=_join(part.setup for part in parts),
        ci=_make_command(top) or _join(part.ci for part in parts),
        relock=_join(part.relock for part in parts),
        installs=tuple(folder for part in parts for folder in part.installs),
    )


def _recipes(folder: _Folder) -> list[Recipe]:
    detectors = {"package.json": _node, "go.mod": _go, "Cargo.toml": _rust}
    others = [detector(folder) for manifest, detector in detectors.items() if folder.has(manifest)]
    return [python, *others] if (python := _python(folder)) else others


def _subprojects(tracked: list[str], top: _Folder) -> list[str]:
    """List nested projects. Members of a monorepo have no lock file, and its tool handles them."""
    markers = {*LOCK_FILES, "go.mod"}
    if not top.has(*_MANIFESTS, "go.mod"):
        markers.update(_MANIFESTS)
    paths = (PurePosixPath(name) for name in tracked if 1 <= name.count("/") <= 2)
    folders = {str(path.parent) for path in paths if path.name in markers}
    outermost = (each for each in folders if each.rpartition("/")[0] not in folders)
    return sorted(each for each in outermost if not _AUXILIARY_FOLDER.search(each))


def _in_subfolder(recipe: Recipe, folder: str) -> Recipe:
    def with_cd(command: str) -> str:
        return f"(cd {shlex.quote(f'./{folder}')} && {command})" if command else ""

    installs = tuple(f"{folder}/{each}" if each else None for each in recipe.installs)
    return Recipe(with_cd(recipe.setup), with_cd(recipe.ci), with_cd(recipe.relock), installs)


def _join(commands: Iterable[str]) -> str:
    return " && ".join(filter(None, commands))


def _make_command(folder: _Folder) -> str:
    rules = "\n".join(map(folder.text, ("GNUmakefile", "makefile", "Makefile")))
    targets = " ".join(re.findall(r"^([\w. -]+):(?!=)", rules, re.MULTILINE)).split()
    return next((f"make {name}" for name in ("ci", "test", "check") if name in targets), "")


def _python(folder: _Folder) -> Recipe | None:
    def table(*keys: str) -> dict[str, Any]:
        return folder.table("pyproject.toml", tomllib.loads, *keys)

    extras = [name for name in _TEST_GROUPS if name in table("project", "optional-dependencies")]
    groups = [f"--group {name}" for name in _TEST_GROUPS if name in table("dependency-groups")]
    if folder.has("uv.lock"):
        options = ["--all-packages"] if table("tool", "uv", "workspace") else []
        options += [*(f"--extra {name}" for name in extras), *groups]
        tests = _python_tests(folder, "uv run --no-sync python", folder.text("uv.lock"))
        return Recipe(" ".join(["uv sync --locked", *options]), tests, "uv lock", (".venv",))
    if folder.has("poetry.lock"):
        setup = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
        tests = _python_tests(folder, ".venv/bin/python", folder.text("poetry.lock"))
        return Recipe(setup, tests, "poetry lock", (".venv",))
    pip_args = [f"-r {name}" for name in sorted(filter(_REQUIREMENTS.fullmatch, folder.tracked))]
    if table("project") or table("build-system") or folder.has("setup.py"):
        pip_args.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    return _with_pip(folder, pip_args + groups) if pip_args else None


def _with_pip(folder: _Folder, pip_args: list[str]) -> Recipe:
    venv = "venv" if (folder.path / "venv/pyvenv.cfg").exists() else ".venv"
    install = f"{venv}/bin/python -m pip install -q"
    steps = [f"python3 -m venv {venv}"]
    if any(each.startswith("--group") for each in pip_args):
        steps.append(f"{install} 'pip>=25.1'")
    steps.append(" ".join([install, *pip_args, "pytest"]))
    tests = _python_tests(folder, f"{venv}/bin/python", 'name = "pytest"')
    return Recipe(_join(steps), tests, installs=(venv,))


def _python_tests(folder: _Folder, python: str, lock: str) -> str:
    if not folder.has_python_tests():
        return ""
    if 'name = "pytest"' in lock:
        return f"{python} -m pytest"
    has_tests_folder = any(name.startswith("tests/") for name in folder.tracked)
    start = " -s tests" if has_tests_folder and not folder.has("tests/__init__.py") else ""
    return f"{python} -m unittest discover{start}"


@dataclass(frozen=True)
class _NodeTool:
    install: str
    relock: str
    in_each_package: str


_NPM = _NodeTool(
    "npm ci", "npm install --package-lock-only", "npm run {} --workspaces --if-present"
)
_NODE_TOOLS = {
    "pnpm-lock.yaml": _NodeTool(
        "pnpm install --frozen-lockfile",
        "pnpm install --lockfile-only --no-frozen-lockfile",
        "pnpm -r run {}",
    ),
    ".yarnrc.yml": _NodeTool(
        "yarn install --immutable",
        "yarn install --no-immutable",
        "yarn workspaces foreach -At run {}",
    ),
    "yarn.lock": _NodeTool(
        "yarn install --frozen-lockfile", "yarn install", "yarn workspaces run {}"
    ),
    "bun.lock": _NodeTool(
        "bun install --frozen-lockfile", "bun install", "bun run --filter '*' {}"
    ),
    "package-lock.json": _NPM,
    "package.json": replace(_NPM, install="npm install --no-package-lock", relock=""),
}


def _node(folder: _Folder) -> Recipe:
    tool = next(tool for marker, tool in _NODE_TOOLS.items() if folder.has(marker))
    package = folder.table("package.json", json.loads)
    has_members = "workspaces" in package or folder.has("pnpm-workspace.yaml")
    members = [name for name in folder.tracked if has_members and name.endswith("/package.json")]

    def step(script: str) -> str:
        def defined_in(manifest: str) -> bool:
            command = folder.table(manifest, json.loads, "scripts").get(script)
            return bool(command) and "no test specified" not in str(command)

        if defined_in("package.json"):
            program = tool.install.split()[0]
            return f"{program} run {script}"
        return tool.in_each_package.format(script) if any(map(defined_in, members)) else ""

    ci = _join(map(step, ("build", "typecheck", "test")))
    has_dependencies = any(package[key] for key in package if key.lower().endswith("dependencies"))
    installs = ("node_modules",) if has_members or has_dependencies else ()
    return Recipe(tool.install, ci, tool.relock, installs)


def _go(folder: _Folder) -> Recipe:
    if folder.has("vendor/modules.txt"):
        return Recipe(ci="go test ./...", relock="go mod tidy && go mod vendor")
    return Recipe("go mod download", "go test ./...", "go mod tidy", (None,))


def _rust(folder: _Folder) -> Recipe:
    locked = " --locked" if folder.has("Cargo.lock") else ""
    return Recipe(f"cargo fetch{locked}", f"cargo test --workspace{locked}", "cargo fetch", (None,))
