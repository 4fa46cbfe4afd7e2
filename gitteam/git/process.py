"""Running any git subcommand. Only this package may import it; other code calls a verb."""

import os
import re
import signal
import subprocess
import threading
from contextlib import suppress
from typing import IO

from gitteam.clock import awake_time
from gitteam.git.command import DRIVER_FAILED, DriverFailed, Git, GitError, GitFailed, GitKilled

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
_MAX_DRIVER_OUTPUT = 2000
# By default git forces neither loose objects nor refs to disk.
_DURABLE = ("core.fsync=committed", "core.fsyncMethod=fsync")


def start(
    git: Git,
    *args: str,
    stdin: int = subprocess.PIPE,
    stdout: int = subprocess.PIPE,
    stderr: int = subprocess.PIPE,
) -> subprocess.Popen[bytes]:
    chosen = (*_NOTHING_ELSE_RUNS, *_DURABLE, *git.settings)
    settings = (word for each in chosen for word in ("-c", each))
    inherited = {k: v for k, v in os.environ.items() if k not in _REPOSITORY_VARIABLES}
    try:
        return subprocess.Popen(
            ["git", *settings, *args],
            cwd=git.cwd,
            env={**inherited, **_QUIET_ENVIRONMENT, **git.env},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=git.inherited_locks,
            # Ctrl-C and a kill of gitteam's group must not leave git's lock files behind.
            start_new_session=True,
        )
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        raise GitError("git is not installed.", "Install git 2.38 or newer.") from None


def attempt(git: Git, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Run git and leave the exit code to the caller."""
    with start(git, *args, stdin=subprocess.PIPE if stdin else subprocess.DEVNULL) as process:
        try:
            output, stderr = _communicate(process, stdin, git.timeout)
        except subprocess.TimeoutExpired:
            # Kill the whole group, since what hangs is usually a signer or ssh.
            os.killpg(process.pid, signal.SIGKILL)
            raise GitError(f"`git {args[0]}` did not finish in {git.timeout:g} s.") from None
    if process.returncode < 0:  # Its output is no answer, and must not be read as "no".
        raise GitKilled(f"`git {args[0]}` was killed by signal {-process.returncode}.")
    return subprocess.CompletedProcess(args, process.returncode, output, stderr)


def _communicate(
    process: subprocess.Popen[bytes], stdin: bytes, seconds: float | None
) -> tuple[bytes, bytes]:
    """Like `Popen.communicate`, but time spent suspended does not count."""
    if seconds is None:
        return process.communicate(stdin)
    deadline = awake_time() + seconds
    # When it is called again, `communicate` does not write the rest of its input.
    if stdin:
        feed(process, stdin)
    while True:
        try:
            return process.communicate(timeout=deadline - awake_time())
        except subprocess.TimeoutExpired:
            if awake_time() >= deadline:
                raise


def feed(process: subprocess.Popen[bytes], data: bytes) -> None:
    """Write all of git's input on another thread, so that its output can be read meanwhile."""
    pipe, process.stdin = process.stdin, None
    threading.Thread(target=_write_all, args=(pipe, data), daemon=True).start()


def _write_all(pipe: IO[bytes], data: bytes) -> None:
    with suppress(BrokenPipeError), pipe:
        pipe.write(data)


def failure(result: subprocess.CompletedProcess[bytes]) -> GitFailed:
    stderr = os.fsdecode(result.stderr).strip()
    return driver_failure(stderr) or GitFailed(result.args[0], stderr)


def driver_failure(stderr: str) -> DriverFailed | None:
    """Leave out what git says next: it quotes the driver's command, which may hold a key."""
    output, _, rest = stderr.partition(DRIVER_FAILED)
    if not rest:
        return None
    driver = rest.partition("\n")[0].strip()
    file = re.search(r"^fatal: (.*): (clean|smudge) filter ", rest, re.MULTILINE)
    return DriverFailed(driver, file[1] if file else "", output.strip()[-_MAX_DRIVER_OUTPUT:])


def raw(git: Git, *args: str, stdin: bytes = b"") -> bytes:
    result = attempt(git, *args, stdin=stdin)
    if result.returncode != 0:
        raise failure(result)
    return result.stdout


def run(git: Git, *args: str, stdin: bytes = b"") -> str:
    """Return the output without its last newline, decoded so that file names stay usable."""
    return os.fsdecode(raw(git, *args, stdin=stdin)).removesuffix("\n")


def fields(git: Git, *args: str) -> list[str]:
    """Return the NUL-separated items printed by a command that was given `-z`."""
    return [item for item in os.fsdecode(raw(git, *args)).split("\0") if item]


def optional(git: Git, *args: str) -> str | None:
    """Like `run`, but return None if git fails, unless a fault of the machine made it fail."""
    result = attempt(git, *args)
    if result.returncode != 0 and (error := failure(result)).is_machine_fault:
        raise error
    return os.fsdecode(result.stdout).removesuffix("\n") if result.returncode == 0 else None
