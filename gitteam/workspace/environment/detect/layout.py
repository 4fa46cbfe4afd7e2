"""Finds the projects in a repository."""

import posixpath
import re
import shutil
from collections.abc import Iterable
from pathlib import PurePosixPath

from gitteam.workspace.environment.detect import LOCK_FILES
from gitteam.workspace.environment.detect.folder import Folder
from gitteam.workspace.environment.detect.node import node_project
from gitteam.workspace.environment.detect.programs import kind_by_name
from gitteam.workspace.environment.detect.project import Installer, Project
from gitteam.workspace.environment.detect.python import loose_python, python_project
from gitteam.workspace.environment.detect.runners import pre_commit
from gitteam.workspace.environment.detect.runners.scripts import MAKEFILES, make_rules
from gitteam.workspace.environment.detect.steps import Step

_USUAL_TEST_TARGETS = ("ci", "test", "tests")
_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml")
_AUXILIARY_FOLDER = re.compile(
    r"(^|/)(\..*|docs?|examples?|samples?|tests?|testdata|fixtures|vendor|third_party|templates"
    r"|bench(es|marks?)?|fuzz|node_modules)(/|$)"
)
_MOST_OTHER_TARGETS = 3
_USUAL_DEPTH = 2


def project_folders(top: Folder, started_in: str) -> list[Folder]:
    """List the root, the projects near it, and the one in which gitteam was started."""
    markers = {*LOCK_FILES, "go.mod"}
    has_manifest = top.has(*_MANIFESTS, "go.mod")
    # Members of a monorepo have no lock file, and its tool handles them.
    if not has_manifest:
        markers.update(_MANIFESTS)
    found = _holding(markers, top)
    if not (has_manifest or found or _has_make_checks(top)):
        found = {name for name in _holding(MAKEFILES, top) if _has_make_checks(top.at(name))}
    found = {name for name in found if not _AUXILIARY_FOLDER.search(name)}
    names = {name for name in found if name.count("/") < _USUAL_DEPTH}
    if started := _project_around(top, started_in):
        names.add(started)
    elif not (has_manifest or names or _has_make_checks(top)):
        names = found
    outermost = (
        n for n in names if n == started or names.isdisjoint(map(str, PurePosixPath(n).parents))
    )
    return [top, *map(top.at, sorted(outermost))]


def projects_in(folders: list[Folder]) -> list[Project]:
    top = folders[0]
    finders = (python_project, node_project, _go, _rust)
    projects = [project for folder in folders for find in finders if (project := find(folder))]
    if not any(each.language == "python" and each.folder is top for each in projects):
        projects.append(loose_python(top, with_tests=not any(each.tests for each in projects)))
    has_hook = top.has(pre_commit.FILE) and (top.path / ".git/hooks/pre-commit").exists()
    if has_hook and shutil.which("pre-commit"):
        installer = Installer("pre-commit install-hooks", installs=(None,))
        projects.append(Project(folder=top, language="", installers=(installer,)))
    return projects


def make_test_targets(folder: Folder) -> list[str]:
    """List a Makefile's usual test targets, or else the first few named like `run-tests`."""
    rules = make_rules(folder)
    usual = [name for name in _USUAL_TEST_TARGETS if name in rules]
    others = [
        name for name in rules if re.fullmatch(r"[\w-]+", name) and kind_by_name(name) == "test"
    ]
    return usual if usual not in ([], ["ci"]) else usual + others[:_MOST_OTHER_TARGETS]


def _holding(names: Iterable[str], top: Folder) -> set[str]:
    endings = tuple(f"/{name}" for name in names)
    return {posixpath.dirname(path) for path in top.tracked if path.endswith(endings)}


def _has_make_checks(folder: Folder) -> bool:
    return bool(make_test_targets(folder)) or "check" in make_rules(folder)


def _project_around(top: Folder, name: str) -> str:
    """Find the project that holds this folder, unless the root's own tool handles that one."""
    while name:
        folder = top.at(name)
        own_manifests = [each for each in _MANIFESTS if folder.has(each) and not top.has(each)]
        is_project = own_manifests or folder.has("go.mod", *LOCK_FILES) or _has_make_checks(folder)
        if is_project and not (_AUXILIARY_FOLDER.search(name) and top.has(*_MANIFESTS, "go.mod")):
            return name
        name = posixpath.dirname(name)
    return ""


def _go(folder: Folder) -> Project | None:
    if not folder.has("go.mod"):
        return None
    installer = Installer("go mod download", "go mod tidy", (None,))
    if folder.has("vendor/modules.txt"):
        installer = Installer(relock="go mod tidy && go mod vendor")
    tests = (Step(command="go test ./..."),)
    return Project(folder=folder, language="go", installers=(installer,), tests=tests)


def _rust(folder: Folder) -> Project | None:
    if not folder.has("Cargo.toml"):
        return None
    locked = " --locked" if folder.has("Cargo.lock") else ""
    return Project(
        folder=folder,
        language="rust",
        installers=(Installer(f"cargo fetch{locked}", "cargo fetch", (None,)),),
        tests=(Step(command=f"cargo test --workspace{locked}"),),
    )
