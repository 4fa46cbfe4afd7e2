"""A person's shell in a workspace."""

import asyncio
import os
import pty
import signal
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from gitteam.config import Config
from gitteam.errors import Refused
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.workspace.base import Lease
from gitteam.workspace.local import LocalWorkspace
from gitteam.workspace.pool import Pool, open_pool


async def run_shell(
    paths: TeamPaths, config: Config, lease: Lease, command: str | None, tell: Callable[[str], None]
) -> int:
    """Returns the shell's exit code."""
    pool = await open_pool(paths, config, Secrets.granted(config, paths.repo.root))
    try:
        workspace = await _open(pool, paths, lease, tell)
        prepared = await workspace.prepare()
        if not prepared.ok:
            tell(f"{prepared.output}\nSet-up failed. The shell opens all the same.")
        if command is None and os.isatty(0):
            tell(f"Sandbox: {pool.sandbox}. Leave with `exit`.")
            return await _on_a_terminal(workspace)
        return await _on_pipes(workspace, command)
    finally:
        await pool.close()


async def _open(
    pool: Pool, paths: TeamPaths, lease: Lease, tell: Callable[[str], None]
) -> LocalWorkspace:
    try:
        workspace = await pool.open(lease)
    except Refused as busy:
        tell(f"{busy.problem} This is a copy of what was last saved, and changes are not kept.")
        commit = paths.repo.branch_tip(lease.branch or "") or lease.commit
        return await pool.open(replace(lease, purpose="scratch", commit=commit, branch=None))
    tell(f"Changes are saved to {lease.branch}." if lease.branch else "Changes are not kept.")
    return workspace


async def _on_pipes(workspace: LocalWorkspace, command: str | None) -> int:
    arguments = [] if command is None else ["-c", command]
    with ExitStack() as relays:
        # The person's own terminal is never handed over: a command could go on reading it.
        stdin = relays.enter_context(open(os.devnull)).fileno() if os.isatty(0) else 0
        outputs = [_relayed(each, relays) if os.isatty(each) else each for each in (1, 2)]
        child = await workspace.open_shell(arguments, (stdin, outputs[0], outputs[1]), {})
        return _exit_code(await child.wait())


async def _on_a_terminal(workspace: LocalWorkspace) -> int:
    ours, theirs = pty.openpty()

    def pass_size_on() -> None:
        termios.tcsetwinsize(ours, termios.tcgetwinsize(0))

    with ExitStack() as undo:
        undo.callback(os.close, ours)
        undo.callback(os.close, theirs)
        pass_size_on()
        asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, pass_size_on)
        undo.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
        tty.setraw(0, termios.TCSADRAIN)
        undo.enter_context(_relay(0, ours))
        undo.enter_context(_relay(ours, 1, drain=True))
        env = {"TERM": os.environ.get("TERM", "dumb")}
        child = await workspace.open_shell([], (theirs, theirs, theirs), env)
        return _exit_code(await child.wait())


def _relayed(target: int, relays: ExitStack) -> int:
    reader, writer = os.pipe()
    relays.callback(os.close, reader)
    relays.callback(os.close, writer)
    relays.enter_context(_relay(reader, target, drain=True))
    return writer


@contextmanager
def _relay(source: int, target: int, *, drain: bool = False) -> Iterator[None]:
    def copy() -> None:
        with suppress(OSError):
            data = os.read(source, 1 << 16)
            while data:
                data = data[os.write(target, data) :]

    loop = asyncio.get_running_loop()
    loop.add_reader(source, copy)
    try:
        yield
    finally:
        loop.remove_reader(source)
        if drain:
            os.set_blocking(source, False)
            copy()


def _exit_code(code: int) -> int:
    return 128 - code if code < 0 else code
