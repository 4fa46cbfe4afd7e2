"""Starts a program with all the user's rights, except that it cannot read a few folders."""

import asyncio
import ctypes
import json
import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from gitteam.errors import GitteamError
from gitteam.sandbox.base import Stdio
from gitteam.sandbox.kernel.syscalls import check_result, libc
from gitteam.sandbox.visible import visible_paths

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _READ_FILE, _REFER = 1, 1 << 2, 1 << 13
_PATH_BENEATH = 1
_SET_NO_NEW_PRIVS = 38


@dataclass(frozen=True)
class Launcher:
    """Without arguments, it hides nothing."""

    prefix: Sequence[str] = ()
    before_exec: Callable[[], None] | None = None

    @classmethod
    def hiding(cls, hidden: Sequence[Path], kept: Sequence[Path]) -> Self:
        """Hide these folders, except for the `kept` ones inside them. All paths are real paths."""
        if sys.platform == "darwin":
            return cls(["/usr/bin/sandbox-exec", "-p", _seatbelt_profile(hidden, kept)])
        if prefix := _bubblewrap_prefix(hidden, kept):
            return cls(prefix)
        return cls(before_exec=partial(_restrict, _landlock_ruleset(hidden, kept)))

    async def run(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdio: Stdio
    ) -> int:
        stdin, stdout, stderr = stdio
        process = await asyncio.create_subprocess_exec(
            *self.prefix,
            *argv,
            cwd=cwd,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            preexec_fn=self.before_exec,
        )
        return await process.wait()


def _seatbelt_profile(hidden: Sequence[Path], kept: Sequence[Path]) -> str:
    rules = ["(version 1)", "(allow default)"]
    # The last rule that matches decides, so parents go first.
    for folder in sorted([*hidden, *kept]):
        verdict = "deny" if folder in hidden else "allow"
        name = json.dumps(str(folder), ensure_ascii=False)
        rules.append(f"({verdict} file-read-data process-exec (subpath {name}))")
    return "\n".join(rules)


def _bubblewrap_prefix(hidden: Sequence[Path], kept: Sequence[Path]) -> list[str] | None:
    """Return None if bubblewrap does not work here."""
    program = shutil.which("bwrap")
    if not program:
        return None
    prefix = [program, "--unshare-user", "--dev-bind", "/", "/"]
    # Parents go first, or they would cover what is mounted below them.
    for folder in sorted([*hidden, *kept]):
        option = ["--tmpfs"] if folder in hidden else ["--bind", str(folder)]
        prefix += [*option, str(folder)]
    trial = subprocess.run([*prefix, "/bin/sh", "-c", ":"], input=b"", capture_output=True)
    return prefix if trial.returncode == 0 else None


def _landlock_ruleset(hidden: Sequence[Path], kept: Sequence[Path]) -> int:
    """nono-py is not used, because it also restricts writing, listing, signals and sockets."""
    # Unless a rule allows _REFER, Landlock keeps a program from moving a file to another folder.
    handled = struct.pack("Q", _EXECUTE | _READ_FILE | _REFER)
    ruleset: int = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    if ruleset < 0:
        raise GitteamError(
            "Neither bubblewrap nor Landlock (Linux 5.19 or newer) works here.",
            'Install bubblewrap, or set sandbox = "none" in .gitteam/config.toml.',
        )
    _allow(ruleset, "/", _REFER)
    for path in visible_paths([Path("/"), *kept], hidden):
        _allow(ruleset, path, _EXECUTE | _READ_FILE)
    return ruleset


def _allow(ruleset: int, path: str, access: int) -> None:
    """A path that cannot be opened, or that takes no rule, stays unreadable."""
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", access, descriptor), 0)
    os.close(descriptor)


def _restrict(ruleset: int) -> None:
    check_result(libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    check_result(libc.syscall(_RESTRICT_SELF, ruleset, 0))
