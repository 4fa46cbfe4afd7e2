"""Rewrites the user's filters and merge drivers so that each runs where it safely can.

git still decides when to run them. The rewritten commands need nothing from this process, so they
also work in a git that outlives it.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gitteam.git.command import DRIVER_FAILED
from gitteam.git.driver_commands import Kind, kind_of

COMMIT_VARIABLE = "GITTEAM_DRIVER_COMMIT"
FOLDER_VARIABLE = "GITTEAM_DRIVER_FOLDER"
"""A sandboxed command sees the files of this commit, or else of this folder, or else of HEAD."""
MERGE_PLACEHOLDERS = ("%O", "%A", "%B", "%L", "%P", "%S", "%X", "%Y")
_PROGRAM = (sys.executable, "-P", "-m", "gitteam.workspace.drivers")
# Any other exit code of a merge driver means a conflict.
_COULD_NOT_RUN = 126


@dataclass(frozen=True)
class Driver:
    """A filter or a merge driver from the user's git config."""

    section: Literal["filter", "merge"]
    name: str
    commands: Mapping[str, str]
    """The keys are `clean`, `smudge` and `process`, or `driver`."""
    kind: Kind
    required: bool

    @property
    def title(self) -> str:
        what = "filter" if self.section == "filter" else "merge driver"
        return f"{what} `{self.name}`"

    @property
    def may_hold_a_key(self) -> bool:
        """If so, agents may neither see its commands nor run them."""
        return self.kind in (Kind.GIT_EXTENSION, Kind.PRIVATE)

    @property
    def settings(self) -> dict[str, str]:
        """These are its commands, by their keys in git's config."""
        return {self.key(stage): command for stage, command in self.commands.items()}

    def key(self, setting: str) -> str:
        return f"{self.section}.{self.name}.{setting}"


def find_drivers(settings: Mapping[str, str], checkout: Path) -> Iterator[Driver]:
    commands: dict[tuple[str, str], dict[str, str]] = {}
    for key, command in settings.items():
        found = re.fullmatch(r"(filter|merge)\.(.*)\.(clean|smudge|process|driver)", key)
        if found and command:
            commands.setdefault((found[1], found[2]), {})[found[3]] = command
    for (section, name), its_commands in commands.items():
        yield Driver(
            "filter" if section == "filter" else "merge",
            name,
            its_commands,
            kind=max((kind_of(c, checkout) for c in its_commands.values()), key=lambda k: k.value),
            required=is_true(settings.get(f"filter.{name}.required")),
        )


def is_true(value: str | None) -> bool:
    return (value or "").lower() in ("true", "yes", "on", "1")


def safe_environment(drivers: list[Driver], checkout: Path, git_dir: Path) -> dict[str, str]:
    """Return variables that replace the drivers' settings.

    They are not `-c` options, because a command may hold a key, and others can read command lines.
    """
    settings: dict[str, str] = {}
    for driver in drivers:
        if driver.section == "merge":
            settings[driver.key("driver")] = _merge_command(driver, checkout, git_dir)
        else:
            settings |= _filter_settings(driver, checkout, git_dir)
    inherited = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(inherited + len(settings))}
    for number, (key, value) in enumerate(settings.items(), inherited):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _filter_commands(driver: Driver) -> dict[str, str]:
    """Return the commands, with what git does in place of a missing one."""
    if "process" in driver.commands:
        return {"process": driver.commands["process"]}
    commands = {}
    for stage in ("clean", "smudge"):
        refusal = f"echo It is required, and has no {stage} command. >&2; exit 1"
        commands[stage] = driver.commands.get(stage, refusal if driver.required else "cat")
    return commands


def _filter_settings(driver: Driver, checkout: Path, git_dir: Path) -> dict[str, str]:
    # Unless a filter is required, git stores the unfiltered text when it fails.
    settings = {driver.key("required"): "true"}
    commands = _filter_commands(driver)
    if driver.kind is not Kind.GIT_EXTENSION:
        # As a long-running process, the program starts once for all the files of a git command.
        commands = {"process": _through_program(driver.kind, commands, checkout, git_dir)}
    for stage, command in commands.items():
        on_failure = _report_failure(driver)
        if stage != "process":
            on_failure = _literal(on_failure)
        settings[driver.key(stage)] = f"({command}\n) || {on_failure}"
    return settings


def _merge_command(driver: Driver, checkout: Path, git_dir: Path) -> str:
    program = _literal(_through_program(driver.kind, driver.commands, checkout, git_dir))
    # The files' names are relative, and the program starts in another folder.
    script = f'from=$PWD; {program} "$from" {" ".join(MERGE_PLACEHOLDERS)}'
    on_failure = _literal(_report_failure(driver))
    return f"({script}); code=$?; [ $code -lt {_COULD_NOT_RUN} ] || {on_failure}; exit $code"


def _through_program(kind: Kind, commands: Mapping[str, str], checkout: Path, git_dir: Path) -> str:
    stages = (f"{stage}={command}" for stage, command in commands.items())
    argv = [*_PROGRAM, kind.name, str(checkout), str(git_dir), *stages, "--"]
    # Python must not start in the worktree, where a relative PYTHONPATH would find agents' files.
    return f"cd / && {shlex.join(argv)}"


def _report_failure(driver: Driver) -> str:
    line = f"{DRIVER_FAILED} {driver.title}"
    return f"{{ echo {shlex.quote(line)} >&2; exit 1; }}"


def _literal(text: str) -> str:
    """Keep git from taking a percent sign for the start of a placeholder."""
    return text.replace("%", "%%")
