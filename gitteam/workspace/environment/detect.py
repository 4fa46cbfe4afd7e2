"""How a project is set up and tested, read from its tracked manifests and lock files."""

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
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\..*|docs?|examples?|samples?|tests?|testdata|fixtures|vendor|third_party|templates)(/|$)"
)
_FOR_TESTS = ("test", "tests", "testing", "dev")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?|base))?\.txt")


@dataclass(frozen=True)
class Recipe:
    setup: str = ""
    ci: str = ""
    relock: str = ""
    """Brings the lock files in line with the manifests."""
    installs: tuple[str | None, ...] = ()
    """The folders that `setup` fills. None stands for one outside the project."""


@dataclass(frozen=True)
class _Folder:
    path: Path
    tracked: frozenset[str]

    def has(self, *names: str) -> bool:
        return not self.tracked.isdisjoint(names)

    def text(self, name: str) -> str:
        with suppress(OSError):
            return (self.path / name).read_text("utf-8-sig", "replace") if self.has(name) else ""
        return ""

    def table(self, name: str, parse: Callable[[str], Any], *keys: str) -> dict[str, Any]:
        """A broken manifest is for its own tool to complain about."""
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
        parts += [_moved(part, name) for part in _recipes(_Folder(root / name, inside))]
    if not any(part.ci for part in parts):
        parts += filter(None, [_loose_python_tests(top)])
    uses_pre_commit = top.has(".pre-commit-config.yaml") and shutil.which("pre-commit")
    if uses_pre_commit and (root / ".git/hooks/pre-commit").exists():
        parts.append(Recipe("pre-commit install-hooks", installs=(None,)))
    return Recipe(
        setup=_all(part.setup for part in parts),
        ci=_make(top) or _all(part.ci for part in parts),
        relock=_all(part.relock for part in parts),
        installs=tuple(folder for part in parts for folder in part.installs),
    )


def _recipes(folder: _Folder) -> list[Recipe]:
    return [recipe for find in (_python, _node, _go, _rust) if (recipe := find(folder))]


def _subprojects(tracked: list[str], top: _Folder) -> list[str]:
    """Members of a workspace have no lock file of their own, so they are left to its tool."""
    marks = {*LOCK_FILES, "go.mod", *(() if top.has(*_MANIFESTS, "go.mod") else _MANIFESTS)}
    paths = (PurePosixPath(name) for name in tracked if 1 <= name.count("/") <= 2)
    folders = {str(path.parent) for path in paths if path.name in marks}
    outermost = (each for each in folders if each.rpartition("/")[0] not in folders)
    return sorted(each for each in outermost if not _NOT_THE_PRODUCT.search(each))


def _moved(recipe: Recipe, folder: str) -> Recipe:
    def there(command: str) -> str:
        return command and f"(cd {shlex.quote(f'./{folder}')} && {command})"

    installs = tuple(each and f"{folder}/{each}" for each in recipe.installs)
    return Recipe(there(recipe.setup), there(recipe.ci), there(recipe.relock), installs)


def _all(commands: Iterable[str]) -> str:
    return " && ".join(filter(None, commands))


def _make(folder: _Folder) -> str:
    rules = "\n".join(map(folder.text, ("GNUmakefile", "makefile", "Makefile")))
    targets = " ".join(re.findall(r"^([\w. -]+):(?!=)", rules, re.MULTILINE)).split()
    return next((f"make {name}" for name in ("ci", "test", "check") if name in targets), "")


def _python(folder: _Folder) -> Recipe | None:
    def table(*keys: str) -> dict[str, Any]:
        return folder.table("pyproject.toml", tomllib.loads, *keys)

    extras = [name for name in _FOR_TESTS if name in table("project", "optional-dependencies")]
    groups = [f"--group {name}" for name in _FOR_TESTS if name in table("dependency-groups")]
    if folder.has("uv.lock"):
        options = ["--all-packages"] * bool(table("tool", "uv", "workspace"))
        options += [*(f"--extra {name}" for name in extras), *groups]
        tests = _python_tests(folder, "uv run --no-sync python", folder.text("uv.lock"))
        return Recipe(" ".join(["uv sync --locked", *options]), tests, "uv lock", (".venv",))
    if folder.has("poetry.lock"):
        setup = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
        tests = _python_tests(folder, ".venv/bin/python", folder.text("poetry.lock"))
        return Recipe(setup, tests, "poetry lock", (".venv",))
    wanted = [f"-r {name}" for name in sorted(filter(_REQUIREMENTS.fullmatch, folder.tracked))]
    if table("project") or table("build-system") or folder.has("setup.py"):
        wanted.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
    return _with_pip(folder, wanted + groups) if wanted else None


def _with_pip(folder: _Folder, wanted: list[str]) -> Recipe:
    venv = "venv" if (folder.path / "venv/pyvenv.cfg").exists() else ".venv"
    install = f"{venv}/bin/python -m pip install -q"
    steps = [f"python3 -m venv {venv}"]
    if any(each.startswith("--group") for each in wanted):
        steps.append(f"{install} 'pip>=25.1'")
    steps.append(" ".join([install, *wanted, "pytest"]))
    tests = _python_tests(folder, f"{venv}/bin/python", 'name = "pytest"')
    return Recipe(_all(steps), tests, installs=(venv,))


def _python_tests(folder: _Folder, python: str, lock: str) -> str:
    if not any(map(_TEST_FILE.search, folder.tracked)):
        return ""
    if 'name = "pytest"' in lock:
        return f"{python} -m pytest"
    loose = any(name.startswith("tests/") for name in folder.tracked)
    start = " -s tests" if loose and not folder.has("tests/__init__.py") else ""
    return f"{python} -m unittest discover{start}"


def _loose_python_tests(folder: _Folder) -> Recipe | None:
    if not any(map(_TEST_FILE.search, folder.tracked)):
        return None
    return Recipe(ci="python3 -m pytest") if shutil.which("pytest") else _with_pip(folder, [])


@dataclass(frozen=True)
class _NodeTool:
    name: str
    install: str
    relock: str
    in_each_package: str


_NPM = _NodeTool(
    "npm", "npm ci", "npm install --package-lock-only", "npm run {} --workspaces --if-present"
)
_NODE_TOOLS = {
    "pnpm-lock.yaml": _NodeTool(
        "pnpm",
        "pnpm install --frozen-lockfile",
        "pnpm install --lockfile-only --no-frozen-lockfile",
        "pnpm -r run {}",
    ),
    ".yarnrc.yml": _NodeTool(
        "yarn",
        "yarn install --immutable",
        "yarn install --no-immutable",
        "yarn workspaces foreach -At run {}",
    ),
    "yarn.lock": _NodeTool(
        "yarn", "yarn install --frozen-lockfile", "yarn install", "yarn workspaces run {}"
    ),
    "bun.lock": _NodeTool(
        "bun", "bun install --frozen-lockfile", "bun install", "bun run --filter '*' {}"
    ),
    "package-lock.json": _NPM,
    "package.json": replace(_NPM, install="npm install --no-package-lock", relock=""),
}


def _node(folder: _Folder) -> Recipe | None:
    if not folder.has("package.json"):
        return None
    tool = next(tool for mark, tool in _NODE_TOOLS.items() if folder.has(mark))
    package = folder.table("package.json", json.loads)
    has_members = "workspaces" in package or folder.has("pnpm-workspace.yaml")
    members = [name for name in folder.tracked if has_members and name.endswith("/package.json")]

    def step(script: str) -> str:
        def defined_in(manifest: str) -> bool:
            command = folder.table(manifest, json.loads, "scripts").get(script)
            return bool(command) and "no test specified" not in str(command)

        if defined_in("package.json"):
            return f"{tool.name} run {script}"
        return tool.in_each_package.format(script) if any(map(defined_in, members)) else ""

    ci = _all(map(step, ("build", "typecheck", "test")))
    needs = has_members or any(package[k] for k in package if k.lower().endswith("dependencies"))
    return Recipe(tool.install, ci, tool.relock, ("node_modules",) if needs else ())


def _go(folder: _Folder) -> Recipe | None:
    if not folder.has("go.mod"):
        return None
    if folder.has("vendor/modules.txt"):
        return Recipe(ci="go test ./...", relock="go mod tidy && go mod vendor")
    return Recipe("go mod download", "go test ./...", "go mod tidy", (None,))


def _rust(folder: _Folder) -> Recipe | None:
    if not folder.has("Cargo.toml"):
        return None
    locked = " --locked" * folder.has("Cargo.lock")
    return Recipe(f"cargo fetch{locked}", f"cargo test --workspace{locked}", "cargo fetch", (None,))
