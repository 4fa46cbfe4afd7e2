"""Works out what one command does, by looking through the scripts that it calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gitteam.workspace.environment.detect import programs, shell
from gitteam.workspace.environment.detect.folder import Folder, joined
from gitteam.workspace.environment.detect.programs import KnownProgram
from gitteam.workspace.environment.detect.runners.scripts import PACKAGE_MANAGERS, script_called
from gitteam.workspace.environment.detect.steps import (
    NOT_A_CHECK,
    PUBLISHES,
    REWRITES,
    Kind,
    Step,
)

_SUITE_NAMES = ("test", "tests")
_KINDS: tuple[Kind, ...] = ("test", "lint", "build")
_INTERPRETERS = ("python", "node", "sh", "bash", "ruby", "perl", "tsx")


def classified(step: Step, folder: Folder) -> Step:
    """Fill in a step's kind and tools, or why it is refused."""
    found = list(_programs_run_by(step.command, folder, set()))
    words = shell.program_and_arguments(shell.words_of(step.command))
    script = script_called(words, folder) if words else None
    kinds = {program.kind for program in found}
    languages = {program.language for program in found} - {""}
    kind = next((each for each in _KINDS if each in kinds), None)
    if script:
        kind = _kind_of_script(script.name, kind)
        # A script that runs only linters does not stand in for the project's tests.
        if script.name in _SUITE_NAMES and not languages and kinds != {"lint"}:
            languages = {script.language} - {""}
    name = script.name if script else _name_of(words)
    refusals = {program.refusal for program in found}
    if not kind and (script or not programs.known_program(words)):
        kind = _kind_by_names(step, name)
    if "lint" not in kinds and programs.seems_to_rewrite(f"{step.label} {name}", step.command):
        refusals.add(REWRITES)
    refusal = "" if kind else NOT_A_CHECK
    if PUBLISHES in refusals:
        refusal = PUBLISHES
    elif REWRITES in refusals and kind != "test":
        refusal = REWRITES
    tools = frozenset(program.tool for program in found) or frozenset({step.command})
    return replace(step, kind=kind, tools=tools, tests_of=frozenset(languages), refusal=refusal)


def _kind_of_script(name: str, by_content: Kind | None) -> Kind | None:
    by_name = programs.kind_by_name(name)
    if name == "ci":
        return by_content if by_content == "lint" else "test"
    if "test" in (by_name, by_content):
        return "test"
    return by_name or by_content


def _kind_by_names(step: Step, name: str) -> Kind | None:
    if programs.names_other_work(name) or programs.names_other_work(step.label):
        return None
    # `./check.sh` checks the code, but `towncrier check` and the like check something else.
    name = name if re.search(r"[/.]", name) else name.replace("check", "")
    kind = programs.kind_by_name(name) or programs.kind_by_name(step.label)
    # An unknown program that builds may be making a package or an image.
    return None if kind == "build" else kind


def _name_of(words: Sequence[str]) -> str:
    """Return the words that say what an unknown command does: its program and subcommand."""
    if not words or words[0] == "test" or (words[0] in _INTERPRETERS and {"-c", "-e"} & set(words)):
        return ""
    return " ".join([word for word in words if not word.startswith("-")][:3])


def _programs_run_by(
    text: str, folder: Folder, seen: set[tuple[str, str]]
) -> Iterator[KnownProgram]:
    for command in shell.every_command(text):
        words = shell.program_and_arguments(command)
        if words[:1] == ["cd"]:
            folder = folder.at(joined(folder.name, words[-1]))
        if programs.is_housekeeping(words):
            continue
        if script := script_called(words, folder):
            if programs.names_publishing(script.name):
                yield KnownProgram(script.name, refusal=PUBLISHES)
            if (script.folder.name, script.text) not in seen:
                seen.add((script.folder.name, script.text))
                yield from _programs_run_by(script.text, script.folder, seen)
        elif known := programs.known_program(words) or _through_package_manager(words):
            yield known
            if "coverage" in command:
                yield KnownProgram("coverage")
        else:
            publishes = programs.names_publishing(_name_of(words))
            refusal = REWRITES if {"--fix", "--write"} & set(words) else ""
            yield KnownProgram(" ".join(words), refusal=PUBLISHES if publishes else refusal)


def _through_package_manager(words: list[str]) -> KnownProgram | None:
    """`pnpm eslint` runs the program if there is no script of that name."""
    if words[0] not in PACKAGE_MANAGERS:
        return None
    return programs.known_program([word for word in words[1:] if word != "run"])
