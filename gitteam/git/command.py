"""Where and how a git command runs, and the errors that it raises."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import CompletedProcess

from gitteam.errors import GitteamError

MINIMUM_VERSION = (2, 38)


class GitError(GitteamError):
    pass


class GitFailed(GitError):
    """git ran and exited with an error."""

    def __init__(self, subcommand: str, stderr: str) -> None:
        super().__init__(f"`git {subcommand}` failed: {stderr}")
        self.stderr = stderr


@dataclass(frozen=True)
class Git:
    """The folder, settings, environment and time limit with which a verb runs git.

    Hooks and fsmonitor are always off. Every verb blocks, so async code calls it in a thread.
    """

    cwd: Path
    settings: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None

    def at(self, cwd: Path) -> "Git":
        return replace(self, cwd=cwd)

    def with_env(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def with_settings(self, *settings: str) -> "Git":
        return replace(self, settings=self.settings + settings)

    def with_timeout(self, seconds: float) -> "Git":
        return replace(self, timeout=seconds)

    # The methods from here on serve callers that do not use the verbs yet.

    def attempt(self, *args: str, stdin: bytes = b"") -> CompletedProcess[bytes]:
        from gitteam.git.process import attempt

        return attempt(self, *args, stdin=stdin)

    def raw(self, *args: str, stdin: bytes = b"") -> bytes:
        from gitteam.git.process import raw

        return raw(self, *args, stdin=stdin)

    def run(self, *args: str, stdin: bytes = b"") -> str:
        from gitteam.git.process import run

        return run(self, *args, stdin=stdin)

    def fields(self, *args: str) -> list[str]:
        from gitteam.git.process import fields

        return fields(self, *args)

    def optional(self, *args: str) -> str | None:
        from gitteam.git.process import optional

        return optional(self, *args)

    def commit_of(self, name: str) -> str | None:
        from gitteam.git.refs import commit_of

        return commit_of(self, name)

    def is_ancestor(self, commit: str, of: str) -> bool:
        from gitteam.git.history import is_ancestor

        return is_ancestor(self, commit, of)

    def version(self) -> tuple[int, ...]:
        from gitteam.git.config import version

        return version(self)
