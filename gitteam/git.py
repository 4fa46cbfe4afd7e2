"""The one doorway to git on the host."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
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
# Any other driver may run a file of the tree: `python -m strip` as surely as `./strip.sh`.
_SELF_CONTAINED_DRIVER = re.compile(
    r"""["']?(/\S*/)?(git[- ]lfs|git-crypt|cat|true)["']?( [-\w%]+)*"""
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


@dataclass(frozen=True)
class Repo:
    """The user's checkout, and the git directory that its worktrees share."""

    root: Path
    common_dir: Path

    @classmethod
    def discover(cls, start: Path | None = None) -> "Repo":
        start = start or Path.cwd()
        found = Git(start).attempt(
            "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"
        )
        if found.returncode != 0:
            complaint = os.fsdecode(found.stderr).strip()
            if "not a git repository" not in complaint:
                raise GitteamError(f"git cannot use {start} as a checkout: {complaint}")
            raise GitteamError(
                f"{start} is not a git repository.",
                "Run gitteam inside your project's checkout, or create one with `git init`.",
            )
        root, common_dir = os.fsdecode(found.stdout).splitlines()[-2:]
        return cls(Path(root), Path(common_dir))

    @cached_property
    def git(self) -> Git:
        """For objects and refs."""
        return Git(self.root)

    @cached_property
    def tree_git(self) -> Git:
        """For commands that read, write or merge files: no driver from the tree can run."""
        drivers = self.git.optional(
            "config",
            "-z",
            "--get-regexp",
            r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$",
        )
        settings = []
        for entry in filter(None, (drivers or "").split("\0")):
            key, _, command = entry.partition("\n")
            if _SELF_CONTAINED_DRIVER.fullmatch(command):
                continue
            if key.startswith("merge."):
                settings.append(f"{key}=git merge-file --marker-size=%L %A %O %B")
            else:
                settings += [f"{key}=", f"{key.rpartition('.')[0]}.required=false"]
        return self.git.with_settings(*settings)

    def current_branch(self) -> str | None:
        ref = self.git.optional("symbolic-ref", "-q", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def branch_tip(self, branch: str) -> str | None:
        return self.git.commit_of(f"refs/heads/{branch}")

    def default_branch(self) -> str | None:
        """The local branch that the remote, the user's config or convention calls the main one."""
        remote_head = self.git.optional("symbolic-ref", "-q", "refs/remotes/origin/HEAD") or ""
        names = (
            remote_head.removeprefix("refs/remotes/origin/"),
            self.git.optional("config", "init.defaultBranch"),
            *("main", "master", "trunk", "develop"),
        )
        return next((name for name in names if name and self.branch_tip(name)), None)
