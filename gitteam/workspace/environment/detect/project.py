"""A project is one language's package in one folder of the repository."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from gitteam.workspace.environment.detect.folder import Folder
from gitteam.workspace.environment.detect.steps import Needs, Step
from gitteam.workspace.files.tree import is_within


@dataclass(frozen=True)
class Installer:
    """One way to install a project's dependencies. Its commands run in the project's folder."""

    setup: str = ""
    relock: str = ""
    """This command updates the lock files to match the manifests."""
    installs: tuple[str | None, ...] = ()
    """`setup` installs into these folders. None stands for a folder outside the project."""
    installed: Needs = field(default_factory=Needs)
    add: Callable[[Needs], str] | None = None
    """This returns the command that installs more Python packages."""


@dataclass(frozen=True, kw_only=True)
class Project:
    folder: Folder
    language: str
    installers: tuple[Installer, ...]
    """The best comes first."""
    tests: tuple[Step, ...] = ()
    """These are the usual ways to run such a project's tests. The best comes first."""
    checks: tuple[str, ...] = ()
    """These commands build it or lint it."""
    test_needs: Needs = field(default_factory=Needs)
    programs: str = ""
    """The programs of its dependencies are installed in this folder."""


def with_fetching(installer: Installer, program: str, fetch: str) -> list[Installer]:
    """Add an installer that first runs `fetch` to get `program`. Put the likelier one first."""
    setup = f"echo {program} is not installed && {fetch} && {installer.setup}"
    fetching = replace(installer, setup=setup, installs=(None,))
    return [installer, fetching] if shutil.which(program) else [fetching, installer]


def project_of(step: Step, language: str, projects: Iterable[Project]) -> Project | None:
    """Find the innermost project of this language that holds the step's folder."""
    around = [
        project
        for project in projects
        if project.language == language and is_within(step.folder, project.folder.name)
    ]
    return max(around, key=lambda project: len(project.folder.name), default=None)
