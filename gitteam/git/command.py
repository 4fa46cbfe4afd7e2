"""Running git as a subprocess."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gitteam.errors import GitteamError

MINIMUM_VERSION = (2, 38)

# These would point a command at another repository, index or object store.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "NAMESPACE", "CONFIG"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "GRAFT_FILE"),
        *("IMPLICIT_WORK_TREE", "SHALLOW_FILE", "EXTERNAL_DIFF", "DIFF_OPTS"),
    )
)
_QUIET_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_NOTHING_ELSE_RUNS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "log.showSignature=false",
    "core.quotePath=false",
    "color.ui=false",
)


class GitError(GitteamError):
    pass


@dataclass(frozen=True)
class Git:
    """Runs git in one folder, with no hook or fsmonitor. Calls block: use a thread in a loop."""

    cwd: Path
    settings: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    def at(self, cwd: Path) -> "Git":
        return replace(self, cwd=cwd)

    def with_env(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def with_settings(self, *settings: str) -> "Git":
        return replace(self, settings=self.settings + settings)

    def argv(self, *args: str) -> list[str]:
        settings = _NOTHING_ELSE_RUNS + self.settings
        return ["git", *(word for setting in settings for word in ("-c", setting)), *args]

    def environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if k not in _REPOSITORY_VARIABLES}
        return {**inherited, **_QUIET_ENVIRONMENT, **self.env}

    def attempt(
        self, *args: str, stdin: bytes = b"", timeout: float | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Run git and leave the exit code to the caller."""
        try:
            process = subprocess.Popen(
                self.argv(*args),
                cwd=self.cwd,
                env=self.environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                # Ctrl-C and a kill of gitteam's group must not leave git's lock files behind.
                start_new_session=True,
            )
        except FileNotFoundError as error:
            if error.filename != "git":
                raise
            raise GitError("git is not installed.", "Install git 2.38 or newer.") from None
        with process:
            try:
                output, complaint = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                # The whole group, since what hangs is usually a signer or ssh.
                os.killpg(process.pid, signal.SIGKILL)
                raise GitError(f"`git {args[0]}` did not finish in {timeout:g} s.") from None
        return subprocess.CompletedProcess(args, process.returncode, output, complaint)

    def raw(self, *args: str, stdin: bytes = b"", timeout: float | None = None) -> bytes:
        result = self.attempt(*args, stdin=stdin, timeout=timeout)
        if result.returncode != 0:
            raise GitError(f"`git {args[0]}` failed: {os.fsdecode(result.stderr).strip()}")
        return result.stdout

    def run(self, *args: str, stdin: bytes = b"", timeout: float | None = None) -> str:
        """Output without its last newline. File names survive a round trip to another call."""
        return os.fsdecode(self.raw(*args, stdin=stdin, timeout=timeout)).removesuffix("\n")

    def fields(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [item for item in os.fsdecode(self.raw(*args)).split("\0") if item]

    def optional(self, *args: str) -> str | None:
        result = self.attempt(*args)
        return os.fsdecode(result.stdout).removesuffix("\n") if result.returncode == 0 else None

    def commit_of(self, name: str) -> str | None:
        return self.optional("rev-parse", "-q", "--verify", "--end-of-options", name + "^{commit}")

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", commit, of).returncode == 0

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in re.findall(r"\d+", self.run("version"))[:3])
