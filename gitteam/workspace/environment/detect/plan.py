"""Chooses the set-up and CI commands from the guesses, leaving out those that have failed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from gitteam.text import one_line
from gitteam.workspace.environment.detect import shell
from gitteam.workspace.environment.detect.guesses import Guess, Guesses
from gitteam.workspace.environment.detect.installs import SetupPlan, has_what_they_need, plan_setup
from gitteam.workspace.environment.detect.reader import read_job
from gitteam.workspace.environment.detect.steps import Step, in_folder


@dataclass(frozen=True)
class Failure:
    reason: str
    is_red: bool = False
    """The command ran and found fault with the code, so a later commit may pass it."""


Failures = Mapping[str, Failure]
"""Each key is a command of a plan's set-up, or the line of one of its steps."""


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    setup: SetupPlan
    left_out: tuple[str, ...]

    @property
    def ci(self) -> str:
        return " && ".join(step.line for step in self.steps)


def make_plan(guesses: Guesses, failures: Failures, own_ci: str | None = None) -> Plan:
    """Choose the commands. With `own_ci`, the person's CI command, choose only the set-up."""
    if own_ci is None:
        steps = _choose_steps(guesses, failures)
        left_out = _left_out(guesses, steps, failures)
        # A linter that is red keeps its install, so that set-up need not run again without it.
        red = [step for step in _red(guesses.steps, failures) if step.kind != "test"]
        needing = _unique(steps + red)
    else:
        steps, left_out = [], _not_in(own_ci, guesses)
        needing = [
            Step(command=own_ci, folder=project.folder.name, needs=project.test_needs)
            for project in guesses.projects
        ]
    setup = plan_setup(guesses.projects, needing, failed=failures.keys())
    if own_ci is None and setup.additions and not has_what_they_need(guesses.projects, steps):
        setup = replace(setup, installs=(None,))
    left_out += _failed_installs(guesses, failures)
    return Plan(steps, setup, tuple(dict.fromkeys(left_out)))


def _choose_steps(guesses: Guesses, failures: Failures) -> list[Step]:
    red = {_identity(step) for step in _red(guesses.steps, failures) if step.kind == "test"}

    def usable(steps: Iterable[Step]) -> list[Step]:
        working = (step for step in steps if not step.refusal and step.line not in failures)
        return [step for step in working if _identity(step) not in red]

    steps = usable(guesses.in_ci)
    for project_guesses in guesses.tests:
        for guess in project_guesses:
            steps += usable(guess)
            if usable(guess) == guess:
                break
        else:
            tried = [step for guess in project_guesses for step in guess]
            if _red(tried, failures) or not usable(tried):
                steps += _most_telling(tried, failures)
    for step in usable(guesses.checks):
        if step.part_of and step.part_of not in failures:
            continue
        if not step.tools <= {
            tool for each in steps if each.folder == step.folder for tool in each.tools
        }:
            steps.append(step)
    # Tests that fail stay in, unless other tests pass. So does the last check of any kind.
    offered = guesses.in_ci + guesses.checks
    if not any(step.kind == "test" for step in steps):
        steps += _most_telling([step for step in offered if step.kind == "test"], failures)
    steps = steps or _most_telling(offered, failures)
    return sorted(_unique(steps), key=_position)


def _position(step: Step) -> int:
    """Lint before the build, whose output a linter might see, unless the project builds first."""
    if step.kind == "lint":
        return 2 if step.after_build else 0
    return 1 if step.kind == "build" else 3


def _most_telling(steps: Guess, failures: Failures) -> list[Step]:
    """Of steps that failed, keep the first that is red, since that says most about the project."""
    return (_red(steps, failures) or [step for step in steps if step.line in failures])[:1]


def _red(steps: Iterable[Step], failures: Failures) -> list[Step]:
    return [step for step in steps if step.line in failures and failures[step.line].is_red]


def _identity(step: Step) -> tuple[str, ...]:
    """`pytest` and `coverage run -m pytest` are the same step."""
    words = shell.words_of(step.command)
    return (step.folder, *(shell.program_and_arguments(words) or words))


def _unique(steps: Iterable[Step]) -> list[Step]:
    first: dict[tuple[str, ...], Step] = {}
    for step in steps:
        first.setdefault(_identity(step), step)
    return list(first.values())


def _left_out(guesses: Guesses, chosen: list[Step], failures: Failures) -> list[str]:
    """List each step of the project's CI that is not run, and each guess that failed."""
    running = {_identity(step) for step in chosen}
    others = [step for step in guesses.steps if _identity(step) not in running]
    failed = [step for step in others if step.line in failures]
    return [
        _describe(step, failures[step.line].reason if step in failed else step.refusal)
        for step in _unique(failed + [step for step in others if step.refusal])
    ]


def _not_in(own_ci: str, guesses: Guesses) -> list[str]:
    """List each step of the project's CI that the person's own CI command does not run."""
    own = read_job([Step(command=own_ci)], guesses.top) if guesses.in_ci else []
    tools = {tool for step in own for tool in step.tools}
    return [
        _describe(step, step.refusal or "it is not part of `ci`")
        for step in _unique(guesses.in_ci)
        if step.command not in own_ci and not (step.tools and step.tools <= tools)
    ]


def _failed_installs(guesses: Guesses, failures: Failures) -> list[str]:
    lines = {step.line for step in guesses.steps}
    return [
        _describe(Step(command=command.rpartition(" && ")[2], source="set-up"), failure.reason)
        for command, failure in failures.items()
        if command not in lines
    ]


def _describe(step: Step, reason: str) -> str:
    command = in_folder(step.folder, step.command.rpartition("| xargs -0 ")[2])
    source = f" ({step.source})" if step.source else ""
    return f"`{one_line(command, 120)}`{source}: {reason}"
