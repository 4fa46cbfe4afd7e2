"""Turns the scripts of a CI job into single steps, with task runners replaced by their commands.

tox, nox, Hatch and pre-commit make environments when they run, and only set-up reaches registries.
So the gate runs their commands directly, and set-up installs what those need.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from gitteam.workspace.environment.detect import programs, shell
from gitteam.workspace.environment.detect.classify import classified
from gitteam.workspace.environment.detect.folder import Folder, joined
from gitteam.workspace.environment.detect.node import with_own_package_manager
from gitteam.workspace.environment.detect.requirements import needs_of_command
from gitteam.workspace.environment.detect.runners import nox, pre_commit, pyproject_tasks, tox
from gitteam.workspace.environment.detect.runners.scripts import script_called
from gitteam.workspace.environment.detect.steps import (
    MAY_FAIL,
    PUBLISHES,
    REWRITES,
    UNREADABLE,
    Needs,
    Step,
)

_RUNNERS: dict[str, Callable[[Sequence[str], Folder], list[Step] | None]] = {
    "tox": tox.steps,
    "nox": nox.steps,
    "hatch": pyproject_tasks.hatch_steps,
    "pdm": pyproject_tasks.pdm_steps,
    "poe": pyproject_tasks.poe_steps,
    "pre-commit": pre_commit.steps,
    "prek": pre_commit.steps,
}
_MAX_DEPTH = 4
_IGNORED_RESULT = re.compile(r"\|\|\s*(true|:|echo\b[^|]*|exit 0)$|--exit-zero\b")
# Unlike most linters, these would search the workspace's .venv.
_SEARCHES_HIDDEN_FOLDERS = ("flake8", "pycodestyle", "pyflakes", "bandit")
_PYTHON_FOLDERS = "$(git ls-files '*.py' | cut -d/ -f1 | sort -u)"


def read_job(job: Iterable[Step], top: Folder, depth: int = 0) -> list[Step]:
    """List the steps of one job. Each needs whatever the job installed before it."""
    steps: list[Step] = []
    installed = Needs()
    for step in (each for script in job for each in _single_commands(script)):
        folder = top.at(step.folder)
        command, launcher = shell.without_launcher(_with_variables(step))
        words = shell.program_and_arguments(shell.words_of(command))
        if all(map(_is_housekeeping, shell.every_command(command, with_substitutions=False))):
            installed += Needs() if step.refusal else needs_of_command(words, folder)
        elif step.refusal:
            steps.append(step)
        elif _IGNORED_RESULT.search(command):
            steps.append(replace(step, refusal=MAY_FAIL))
        elif depth < _MAX_DEPTH:
            needs = step.needs + installed + needs_of_command(launcher, folder)
            found = _read_command(replace(step, command=command, needs=needs), words, top, depth)
            is_built = any(each.kind == "build" for each in steps)
            steps += [replace(each, after_build=True) for each in found] if is_built else found
    return steps


def read_parts(step: Step, top: Folder, depth: int = 0) -> list[Step]:
    """List the checks inside the script that a step calls, if that is named like a check."""
    words = shell.program_and_arguments(shell.words_of(step.command))
    script = script_called(words, top.at(step.folder)) if words else None
    if not script or not programs.kind_by_name(script.name):
        return []
    inside = replace(step, command=script.text, folder=script.folder.name, label="", refusal="")
    return [each for each in read_job([inside], top, depth) if not each.refusal]


def _with_variables(step: Step) -> str:
    """Fill in the step's own variables, where their values need no quoting."""
    plain = {name: value for name, value in step.env if re.fullmatch(r"[\w./,= -]*", value)}
    return re.sub(
        r"\$(?:\{(\w+)\}|(\w+))", lambda used: plain.get(used[1] or used[2], used[0]), step.command
    )


def _is_housekeeping(command: list[str]) -> bool:
    return programs.is_housekeeping(shell.program_and_arguments(command))


def _single_commands(script: Step) -> Iterator[Step]:
    """Split a script, and carry what `cd` and `export` do over to the commands after them."""
    commands = shell.commands_in_sequence(script.command)
    assigns = any(re.match(r"(export +)?\w+=\S*[$`]", each) for each in commands or ())
    if commands is None or script.refusal or (assigns and _is_lint(script.command)):
        yield replace(script, command=re.sub(r"(?m)^[ \t]*#.*\n", "", script.command).strip())
        return
    for command in commands:
        match shell.words_of(command):
            case ["cd", folder]:
                script = replace(script, folder=joined(script.folder, folder))
            case ["export", variable] if re.fullmatch(r"\w+=[^$`]*", variable):
                name, _, value = variable.partition("=")
                script = replace(script, env=(*script.env, (name, value)))
            case _:
                yield replace(script, command=re.sub(r"(?: 2>&1)? ?\| *tee [^|]*$", "", command))


def _is_lint(script: str) -> bool:
    commands = map(shell.program_and_arguments, shell.every_command(script))
    found = map(programs.known_program, commands)
    return {program.kind for program in found if program} == {"lint"}


def _read_command(step: Step, words: list[str], top: Folder, depth: int) -> list[Step]:
    folder = top.at(step.folder)
    runner = _RUNNERS.get(words[0]) if words and shell.is_simple(step.command) else None
    if runner and (inner := runner(words[1:], folder)) is not None:
        return read_job([_called_by(step, each) for each in inner], top, depth + 1)
    step = classified(replace(step, command=with_own_package_manager(step.command, folder)), folder)
    if step.refusal in (PUBLISHES, REWRITES):
        # `jest && codecov` still holds a test command.
        return [step, *read_parts(step, top, depth + 1)]
    if step.refusal:
        return [step]
    if _needs_unknown_value(step):
        return [replace(step, refusal=UNREADABLE)]
    if shell.is_simple(step.command):
        return [replace(step, command=_outside_venv(step.command, words))]
    if step.kind == "test" and "| xargs" not in step.command:
        return [replace(step, refusal="it is part of a longer shell script")]
    is_one_line = shell.commands_in_sequence(step.command) == [step.command]
    # `a || b` would also catch the failure of the steps in front of it.
    if is_one_line and not re.search(r"\|\||&$", step.command):
        return [step]
    return [replace(step, command=f"bash -ec {shlex.quote(step.command)}")]


def _needs_unknown_value(step: Step) -> bool:
    if "${{" in step.command or "$" in step.folder or step.folder.startswith(("/", "..")):
        return True
    used = set(re.findall(r"\$\{?([A-Z]\w*)(?![\w:])", step.command))
    return bool(used - {"HOME", "PWD", "PATH", *re.findall(r"\b(\w+)=", step.command)})


def _called_by(caller: Step, step: Step) -> Step:
    """Place a task runner's step in the repository. tox and nox pass on no variables."""
    return replace(
        step,
        source=joined(caller.folder, step.source),
        folder=joined(caller.folder, step.folder),
        needs=step.needs if step.install or step.needs != Needs() else caller.needs,
        refusal=PUBLISHES if programs.names_publishing(step.label) else step.refusal,
    )


def _outside_venv(command: str, words: list[str]) -> str:
    """Give a linter that would search the whole workspace only the folders of tracked code."""
    if not words or words[0] not in _SEARCHES_HIDDEN_FOLDERS:
        return command
    if all(word.startswith("-") for word in words[1:]):
        return f"{command} {_PYTHON_FOLDERS}"
    return re.sub(r"(?<= )\./?(?= |$)", _PYTHON_FOLDERS, command)
