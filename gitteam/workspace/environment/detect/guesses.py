"""Collects every command that might be a project's CI, in the order in which they are tried."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gitteam.workspace.environment.detect import github, gitlab
from gitteam.workspace.environment.detect.folder import Folder, joined
from gitteam.workspace.environment.detect.layout import (
    make_test_targets,
    project_folders,
    projects_in,
)
from gitteam.workspace.environment.detect.programs import kind_by_name
from gitteam.workspace.environment.detect.project import Project, project_of
from gitteam.workspace.environment.detect.reader import read_job, read_parts
from gitteam.workspace.environment.detect.runners import nox, pre_commit, pyproject_tasks, tox
from gitteam.workspace.environment.detect.runners.scripts import make_rules
from gitteam.workspace.environment.detect.steps import Step
from gitteam.workspace.files.tree import is_within

Guess = list[Step]
"""These steps together run one project's tests."""

_MAKE_CHECK_TARGETS = ("lint", "typecheck", "type-check", "types", "mypy", "vet", "check", "ci")
_OTHER_CI_FILE = re.compile(
    r"Jenkinsfile|(\.circleci/config|\.buildkite/pipeline|\.?azure-pipelines|bitbucket-pipelines"
    r"|\.travis|\.?appveyor|\.drone|\.cirrus|\.woodpecker(/[^/]+)?|\.(gitea|forgejo)/workflows/[^/]+)"
    r"\.ya?ml"
)
_FIND_THEIR_PROGRAMS = ("npm ", "pnpm ", "yarn ", "bun ", "go ", "cargo ", ".venv/", "venv/")


@dataclass(frozen=True)
class Guesses:
    top: Folder
    projects: list[Project]
    in_ci: list[Step]
    """These are the steps of the project's own CI, including those that the gate refuses."""
    checks: list[Step]
    """A task runner offers these. Each counts unless an earlier step runs the same tools."""
    tests: list[list[Guess]]
    """For each project, the ways to run its tests. The best comes first."""

    @property
    def steps(self) -> list[Step]:
        tests = (step for project in self.tests for guess in project for step in guess)
        return [*self.in_ci, *tests, *self.checks]

    @classmethod
    def find(cls, top: Folder, started_in: str) -> "Guesses":
        folders = project_folders(top, started_in)
        projects = projects_in(folders)
        finder = _Finder(top, projects)
        in_ci = finder.steps_of_ci()
        by_make = [
            step for folder in folders for step in finder.make(folder, make_test_targets(folder))
        ]
        by_make = [step for step in by_make if step.kind == "test"]
        checks = [step for folder in folders for step in finder.checks(folder)]
        if not any(step.kind == "test" and not step.refusal for step in in_ci):
            checks += by_make
        tests = [finder.tests(project, in_ci, by_make) for project in projects]
        checks += [part for step in in_ci + checks for part in finder.parts(step)]
        return cls(top, projects, in_ci, checks, tests)


@dataclass(frozen=True)
class _Finder:
    top: Folder
    projects: list[Project]

    def steps_of_ci(self) -> list[Step]:
        jobs = [*github.jobs(self.top), *gitlab.jobs(self.top)]
        for file in sorted(filter(_OTHER_CI_FILE.fullmatch, self.top.tracked)):
            jobs.append(
                [Step(command=file, refusal="gitteam does not read this CI service's file")]
            )
        # The service pre-commit.ci runs the hooks without a workflow.
        if "ci" in self.top.yaml(pre_commit.FILE):
            jobs.append([Step(command="pre-commit run")])
        return [self._located(step) for job in jobs for step in read_job(job, self.top)]

    def checks(self, folder: Folder) -> list[Step]:
        calls = [call for each in self.projects if each.folder is folder for call in each.checks]
        steps = self._read(Step(command="\n".join(calls)), folder)
        steps += self.make(folder, _MAKE_CHECK_TARGETS)
        calls = _runner_calls(folder)
        calls += ["pre-commit run"] if folder.has(pre_commit.FILE) else []
        offered = (step for call in calls for step in self._read(Step(command=call), folder))
        return steps + [step for step in offered if step.kind == "lint"]

    def make(self, folder: Folder, targets: Iterable[str]) -> list[Step]:
        rules = make_rules(folder)
        calls = (Step(command=f"make {name}") for name in targets if name in rules)
        return [step for call in calls for step in self._read(call, folder)]

    def parts(self, script: Step) -> list[Step]:
        """List the linters inside a make target or a package script."""
        if script.refusal or script.kind == "build":
            return []
        steps = (self._located(each) for each in read_parts(script, self.top))
        return [replace(each, part_of=script.line) for each in steps if each.kind == "lint"]

    def tests(self, project: Project, in_ci: list[Step], by_make: list[Step]) -> list[Guess]:
        guesses = [[step] for step in by_make if self._tests(step, project)]
        if project.language == "python":
            calls = _runner_calls(project.folder)
            for call in (each for each in calls if each == "tox" or kind_by_name(each) == "test"):
                steps = self._read(Step(command=call), project.folder)
                guesses.append([step for step in steps if step.kind == "test"])
        guesses += [self._read(step, project.folder) for step in project.tests]
        guesses = [[_with_test_needs(step, project) for step in guess] for guess in guesses]
        guesses.insert(0, [step for step in in_ci if self._tests(step, project)])
        if any(guesses):
            # The last guess is a Makefile's test target that seems to be about another project.
            around = (each for each in by_make if is_within(project.folder.name, each.folder))
            guesses += [[step] for step in around if not self._tests(step, project)]
        return [guess for guess in guesses if guess]

    def _tests(self, step: Step, project: Project) -> bool:
        """Tell whether a step runs this project's test suite."""
        if step.kind != "test":
            return False
        if "*" in step.tests_of:
            return bool(project.tests) and is_within(project.folder.name, step.folder)
        owner = project_of(step, project.language, self.projects)
        return project.language in step.tests_of and owner is project

    def _read(self, call: Step, folder: Folder) -> list[Step]:
        steps = read_job([replace(call, folder=folder.name)], self.top)
        return [self._located(step) for step in steps if not step.refusal]

    def _located(self, step: Step) -> Step:
        """Let a step find Python and its project's programs, wherever they are."""
        if step.command.startswith("python ") and not shutil.which("python"):
            step = replace(step, command=step.command.replace("python", "python3", 1))
        around = (project_of(step, language, self.projects) for language in ("python", "node"))
        folders = [joined(each.folder.name, each.programs) for each in around if each]
        unusual = tuple(each for each in folders if each not in (".venv/bin", "node_modules/.bin"))
        finds_its_own = step.command.startswith(_FIND_THEIR_PROGRAMS)
        return step if finds_its_own else replace(step, search_path=unusual)


def _runner_calls(folder: Folder) -> list[str]:
    return [*tox.calls(folder), *nox.calls(folder), *pyproject_tasks.calls(folder)]


def _with_test_needs(step: Step, project: Project) -> Step:
    """Give the declared test dependencies to a command that comes with none of its own."""
    return step if step.source else replace(step, needs=step.needs + project.test_needs)
