"""Where and how a git command runs, and the errors that it raises."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gitteam.errors import MACHINE_ERRNOS, GitteamError

MINIMUM_VERSION = (2, 38)

_SIGNS_OF_DAMAGE = re.compile(
    r"is corrupt|object file .{1,500} is empty|reference broken|bad (tree )?object|invalid object"
    r"|(unable to|could not) (read|parse|unpack) (\w+ )?\(?[0-9a-f]{40}",
    re.IGNORECASE,
)
_SIGNS_OF_A_MACHINE_FAULT = re.compile(
    "|".join(re.escape(os.strerror(number)) for number in MACHINE_ERRNOS)
    + r"|\.lock': |insufficient permission|out of diskspace|unable to (write|create temporary)",
    re.IGNORECASE,
)
_REPAIR = "The repository may be damaged. `gitteam doctor --repair` restores what it can."
DRIVER_FAILED = "gitteam: could not run the"
"""A filter or merge driver that fails prints this, followed by its name."""


class GitError(GitteamError):
    pass


class GitFailed(GitError):
    """git ran and exited with an error."""

    def __init__(self, subcommand: str, stderr: str) -> None:
        fix = _REPAIR if _SIGNS_OF_DAMAGE.search(stderr) else ""
        super().__init__(f"`git {subcommand}` failed: {stderr}", fix)
        self.stderr = stderr
        self.is_machine_fault = bool(_SIGNS_OF_A_MACHINE_FAULT.search(stderr))


class GitKilled(GitError):
    """git died of a signal. It may or may not have done its work."""

    is_machine_fault = True


class DriverFailed(GitFailed):
    """One of the user's filters or merge drivers failed."""

    def __init__(self, driver: str, file: str, output: str = "") -> None:
        where = f" on {file}" if file else ""
        self.stderr = f"The git {driver} failed{where}. {output}".strip()
        GitError.__init__(self, self.stderr, "No change can land without it.")


@dataclass(frozen=True, eq=False)
class Git:
    """The folder, settings, environment and time limit with which a verb runs git.

    Hooks and fsmonitor are always off. Every verb blocks, so async code calls it in a thread.
    """

    cwd: Path
    settings: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    common_dir: Path | None = None
    """Where the repository keeps objects and refs. Without it, their folders are not synced."""
    inherited_locks: tuple[int, ...] = ()
    """File descriptors that git keeps open, so that it holds their locks if gitteam is killed."""

    def at(self, cwd: Path) -> "Git":
        return self if cwd == self.cwd else replace(self, cwd=cwd)

    def with_env(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def with_settings(self, *settings: str) -> "Git":
        return replace(self, settings=self.settings + settings)

    def with_timeout(self, seconds: float) -> "Git":
        return replace(self, timeout=seconds)
