"""Works out the set-up that installs each project, and whatever else its steps need."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from gitteam.workspace.environment.detect.folder import joined
from gitteam.workspace.environment.detect.programs import PYTHON_TOOLS
from gitteam.workspace.environment.detect.project import Installer, Project, project_of
from gitteam.workspace.environment.detect.requirements import needs_of_tool
from gitteam.workspace.environment.detect.steps import Step, in_folder


@dataclass(frozen=True)
class SetupPlan:
    installers: list[str] = field(default_factory=list)
    """These commands install the projects' own dependencies."""
    additions: list[str] = field(default_factory=list)
    """These install what only some steps need."""
    relock: str = ""
    installs: tuple[str | None, ...] = ()
    """The commands install into these folders. None stands for anything that cannot be lent."""

    @property
    def commands(self) -> list[str]:
        return self.installers + self.additions

    @property
    def line(self) -> str:
        return " && ".join(self.commands)


def plan_setup(projects: list[Project], steps: list[Step], failed: Container[str]) -> SetupPlan:
    """Take each project's best installer, and leave out the commands that have `failed`."""
    installers, additions, relocks = [], [], []
    installs: list[str | None] = []
    for project in projects:
        folder = project.folder.name
        working = (
            each for each in project.installers if in_folder(folder, each.setup) not in failed
        )
        installer = next(working, project.installers[0])
        own = [step for step in steps if project_of(step, "python", projects) is project]
        added = [in_folder(folder, each) for each in _additions(own, project, installer)]
        installers.append(in_folder(folder, installer.setup))
        additions += added
        relocks.append(in_folder(folder, installer.relock))
        installs += [joined(folder, name) if name else None for name in installer.installs]
        if added and not installer.installs:
            installs.append(joined(folder, project.programs.removesuffix("/bin")))
    additions += sorted({in_folder(step.folder, step.install) for step in steps if step.install})
    return SetupPlan(
        installers=list(filter(None, installers)),
        additions=[command for command in dict.fromkeys(additions) if command not in failed],
        relock=" && ".join(filter(None, relocks)),
        installs=tuple(installs),
    )


def has_what_they_need(projects: list[Project], steps: list[Step]) -> bool:
    """Tell whether the checkout's own Python environments could run these steps, if lent."""
    for step in steps:
        project = project_of(step, "python", projects)
        if step.install or not project:
            return False
        programs = project.folder.path / project.programs
        records = programs.parent.glob("lib/*/site-packages/*.dist-info")
        present = {_normalised(each.name.partition("-")[0]) for each in records}
        named = (re.match(r"'?(\w[\w.-]*)", each) for each in step.needs.packages)
        if not present.issuperset(_normalised(name[1]) for name in named if name):
            return False
        if not all((programs / tool).exists() for tool in _python_tools(step)):
            return False
    return True


def _additions(steps: list[Step], project: Project, installer: Installer) -> Iterator[str]:
    """Yield a command for each step that needs more. Tests come last, so that their pins hold."""
    installed = installer.installed
    for step in sorted(steps, key=lambda step: step.kind == "test"):
        wanted = installed + step.needs
        # `python3 -m pytest` is the guess that this machine has the tool already.
        if step.source or not step.command.startswith("python3 -m pytest"):
            for tool in _python_tools(step):
                wanted += needs_of_tool(tool, project.folder, wanted)
        if installer.add and wanted != installed and not step.install:
            yield installer.add(wanted - installed)
            installed = wanted
        if "pyright" in step.tools and not step.install:
            yield f"{project.programs}/pyright --version"  # Its first run downloads the rest.


def _python_tools(step: Step) -> list[str]:
    return sorted({tool.partition(" ")[0] for tool in step.tools} & PYTHON_TOOLS)


def _normalised(package: str) -> str:
    return re.sub(r"[-.]", "_", package.lower())
