"""Sets up a JavaScript project with its package manager, and finds its scripts."""

import re
import shlex
from dataclasses import dataclass, replace

from gitteam.workspace.environment.detect.folder import Folder
from gitteam.workspace.environment.detect.project import Installer, Project, with_fetching
from gitteam.workspace.environment.detect.runners.scripts import PACKAGE_MANAGERS, package_scripts
from gitteam.workspace.environment.detect.steps import Step

_CHECK_SCRIPTS = (
    *("lint", "format:check", "fmt:check", "check:format", "prettier:check", "build"),
    *("typecheck", "type-check", "check-types", "types", "test:types", "check"),
)
_PNPM_FOR_LOCK_VERSION = {"5": "7", "6": "8"}


@dataclass(frozen=True)
class _Manager:
    install: str
    relock: str
    in_each_package: str
    package: str = ""
    """This is its own package in the npm registry."""

    @property
    def program(self) -> str:
        return self.install.split()[0]


_NPM = _Manager("npm ci", "npm install --package-lock-only", "npm run {} --workspaces --if-present")
_MANAGERS = {
    "pnpm-lock.yaml": _Manager(
        "pnpm install --frozen-lockfile",
        "pnpm install --lockfile-only --no-frozen-lockfile",
        "pnpm -r run {}",
        "pnpm@10",
    ),
    ".yarnrc.yml": _Manager(
        "yarn install --immutable",
        "yarn install --no-immutable",
        "yarn workspaces foreach -At run {}",
        "@yarnpkg/cli-dist@4",
    ),
    "yarn.lock": _Manager(
        "yarn install --frozen-lockfile", "yarn install", "yarn workspaces run {}", "yarn@1"
    ),
    "bun.lock": _Manager(
        "bun install --frozen-lockfile", "bun install", "bun run --filter '*' {}", "bun@1"
    ),
    "package-lock.json": _NPM,
    "package.json": replace(_NPM, install="npm install --no-package-lock", relock=""),
}


def node_project(folder: Folder) -> Project | None:
    if not folder.has("package.json"):
        return None
    manager, package = _manager(folder), folder.json("package.json")
    has_members = "workspaces" in package or folder.has("pnpm-workspace.yaml")
    members = [name for name in folder.tracked if has_members and name.endswith("/package.json")]
    of_members = {script for member in members for script in package_scripts(folder, member)}

    def calls(*scripts: str) -> tuple[str, ...]:
        own = package_scripts(folder)
        return tuple(
            f"{manager.program} run {name}" if name in own else manager.in_each_package.format(name)
            for name in scripts
            if name in own or name in of_members
        )

    has_dependencies = any(package[key] for key in package if key.lower().endswith("dependencies"))
    installs = ("node_modules",) if has_members or has_dependencies else ()
    installers = [Installer(manager.install, manager.relock, installs)]
    if manager.package:
        fetch = f"npm install -g --prefix ~/.local {shlex.quote(_pinned(manager, folder))}"
        installers = with_fetching(installers[0], manager.program, fetch)
    return Project(
        folder=folder,
        language="node",
        installers=tuple(installers),
        tests=tuple(Step(command=each) for each in calls("test")),
        checks=calls(*_CHECK_SCRIPTS),
        programs="node_modules/.bin",
    )


def with_own_package_manager(command: str, folder: Folder) -> str:
    """Spell `npm test` and `yarn test` alike, so that a script is not run once for each."""
    call = re.fullmatch(
        rf"(?:{'|'.join(PACKAGE_MANAGERS)})(?: run(?:-script)?)? ([\w:.-]+)(?: --if-present)?",
        command,
    )
    if call and call[1] in package_scripts(folder) and command != "bun test":
        manager = _manager(folder)
        # A member of a monorepo has no lock file that names its package manager.
        if manager.relock or not folder.name:
            return f"{manager.program} run {call[1]}"
    return command


def _manager(folder: Folder) -> _Manager:
    return next(manager for marker, manager in _MANAGERS.items() if folder.has(marker))


def _pinned(manager: _Manager, folder: Folder) -> str:
    """Name the package manager at the version that the project asks for."""
    name, _, version = manager.package.rpartition("@")
    if lock := re.match(r"lockfileVersion: '?(\d+)", folder.text("pnpm-lock.yaml")):
        version = _PNPM_FOR_LOCK_VERSION.get(lock[1], version)
    declared = str(folder.json("package.json").get("packageManager"))
    if pinned := re.match(rf"{manager.program}@([\w.-]+)", declared):
        version = pinned[1]
    return f"{name}@{version}"
