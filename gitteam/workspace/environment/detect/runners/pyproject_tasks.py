"""Reads the tasks that Hatch, PDM and Poe the Poet keep in pyproject.toml."""

import re
import shlex
from collections.abc import Sequence

from gitteam.workspace.environment.detect.folder import Folder, Table, items, strings, table
from gitteam.workspace.environment.detect.requirements import names_in, needs_of_lines
from gitteam.workspace.environment.detect.steps import Needs, Step

_FILE = "pyproject.toml"
_MAX_DEPTH = 5
_ARGUMENTS = re.compile(r"\{args(?::([^{}]*))?\}")
_HATCH_TEST_ENVIRONMENTS = ("default", "test", "tests", "hatch-test")


def hatch_steps(arguments: Sequence[str], folder: Folder) -> list[Step] | None:
    """List the commands that `hatch ARGUMENTS` runs."""
    source = "hatch.toml" if folder.has("hatch.toml") else _FILE
    match [word for word in arguments if not re.match(r"[+-]\w+=", word)]:
        case ["test", *_]:
            needs = _hatch_needs("hatch-test", folder)
            return [Step(command="pytest", source=source, needs=needs)]
        case ["fmt", *options] if "--check" in options:
            return [
                Step(command=f"ruff {each}", source=source) for each in ("check", "format --check")
            ]
        case ["-e" | "--env", name, "run", script, *rest]:
            pass
        case ["run", target, *rest]:
            name, _, script = target.rpartition(":")
        case _:
            return None
    # `test.py3.12` is one environment of the matrix `test`.
    name = name.partition(".")[0] or "default"
    scripts: Table = {}
    for environment in reversed(_hatch_environments(name, folder)):
        scripts |= table(environment, "scripts")
    needs = _hatch_needs(name, folder)
    return [
        Step(
            command=re.sub(r"\{root\}", ".", each),
            source=source,
            label=f"{name} {script}",
            needs=needs,
        )
        for each in _commands(shlex.join([script, *rest]), scripts)
    ]


def pdm_steps(arguments: Sequence[str], folder: Folder) -> list[Step] | None:
    scripts = folder.pyproject("tool", "pdm", "scripts")
    if arguments[:1] == ["run"]:
        return _task_steps(arguments[1:], scripts)
    return _task_steps(arguments, scripts) if arguments and arguments[0] in scripts else None


def poe_steps(arguments: Sequence[str], folder: Folder) -> list[Step] | None:
    tasks = folder.pyproject("tool", "poe", "tasks")
    return _task_steps(arguments, tasks) if tasks else None


def calls(folder: Folder) -> list[str]:
    """List a call for each task."""
    environments = _hatch_table(folder)
    found = [
        ["hatch", "run", f"{name}:{script}"]
        for name in environments
        for script in table(environments, name, "scripts")
    ]
    found += [["pdm", "run", name] for name in folder.pyproject("tool", "pdm", "scripts")]
    found += [["poe", name] for name in folder.pyproject("tool", "poe", "tasks")]
    return [shlex.join(each) for each in found]


def test_needs(folder: Folder) -> Needs:
    names = (name for name in _HATCH_TEST_ENVIRONMENTS if name in _hatch_table(folder))
    return sum((_hatch_needs(name, folder) for name in names), Needs())


def _hatch_table(folder: Folder) -> Table:
    return folder.pyproject("tool", "hatch", "envs") | folder.toml("hatch.toml", "envs")


def _hatch_environments(name: str, folder: Folder) -> list[Table]:
    """Return an environment, and then the one that it inherits from."""
    own = table(_hatch_table(folder), name)
    if own.get("detached") or name == "hatch-test":
        return [own]
    return [own, table(_hatch_table(folder), str(own.get("template", "default")))]


def _hatch_needs(name: str, folder: Folder) -> Needs:
    def setting(key: str) -> list[str]:
        return next(
            (strings(each[key]) for each in _hatch_environments(name, folder) if key in each), []
        )

    packages = needs_of_lines(setting("dependencies") + setting("extra-dependencies"), folder)
    groups = names_in(setting("dependency-groups"))
    return packages + Needs(extras=names_in(setting("features")), groups=groups)


def _task_steps(arguments: Sequence[str], tasks: Table) -> list[Step]:
    words = list(arguments)
    while words and words[0].startswith("-"):
        del words[0]
    commands = _commands(shlex.join(words), tasks)
    return [Step(command=each, source=_FILE, label="".join(words[:1])) for each in commands]


def _commands(call: str, tasks: Table, depth: int = 0) -> list[str]:
    """Replace a task's name with its commands, which may name further tasks."""
    name, _, arguments = call.partition(" ")
    if name not in tasks or depth > _MAX_DEPTH:
        return [call]
    others = {key: value for key, value in tasks.items() if key != name}
    commands = []
    for line in _lines(tasks[name]):
        if _ARGUMENTS.search(line):
            line = _ARGUMENTS.sub(lambda found: arguments or found[1] or "", line)
        elif arguments:
            line = f"{line} {arguments}"
        # Hatch ignores the result of a command that starts with a dash.
        if not line.startswith("-"):
            commands += _commands(line.strip(), others, depth + 1)
    return commands


def _lines(task: object) -> list[str]:
    if isinstance(task, str):
        return [task]
    if not isinstance(task, dict):
        return [
            line for each in items(task) if isinstance(each, str | dict) for line in _lines(each)
        ]
    if isinstance(task.get("cmd"), list):
        return [shlex.join(strings(task["cmd"]))]
    keys = ("cmd", "shell", "ref", "composite", "sequence")
    return [line for key in keys if key in task for line in _lines(task[key])]
