"""Opens a shell in a workspace for a person."""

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
from gitteam.workspace.running.commands import shell_exit_code
from gitteam.workspace.running.watch import CapReport, WatchedChild


async def run_shell(
    paths: TeamPaths, config: Config, lease: Lease, command: str | None, warn: Callable[[str], None]
) -> int:
    """Run `command`, or else an interactive shell, and return its exit code."""
    pool = await open_pool(paths, config, Secrets.from_config(config, paths.repo.root))
    try:
        workspace = await _open(pool, paths, lease, warn)
        prepared = await workspace.prepare()
        if not prepared.ok:
            warn(f"{prepared.output}\nSet-up failed. The shell opens all the same.")
        if command is None and os.isatty(0):
            warn(f"Sandbox: {pool.sandbox}. Leave with `exit`.")
            exit_code, caps = await _run_on_terminal(workspace)
        else:
            exit_code, caps = await _run_on_pipes(workspace, command)
        if caps.text:
            warn(caps.text)
        return exit_code or int(caps.fails)
    finally:
        await pool.close()


async def _open(
    pool: Pool, paths: TeamPaths, lease: Lease, warn: Callable[[str], None]
) -> LocalWorkspace:
    try:
        workspace = await pool.open(lease)
    except Refused as busy:
        warn(f"{busy.problem} This is a copy of what was last saved, and changes are not kept.")
        commit = paths.repo.branch_tip(lease.branch or "") or lease.commit
        return await pool.open(replace(lease, purpose="scratch", commit=commit, branch=None))
    warn(f"Changes are saved to {lease.branch}." if lease.branch else "Changes are not kept.")
    return workspace


async def _run_on_pipes(workspace: LocalWorkspace, command: str | None) -> tuple[int, CapReport]:
    arguments = [] if command is None else ["-c", command]
    with ExitStack() as cleanup:
        # The person's own terminal is never passed in, since a command could go on reading it.
        stdin = cleanup.enter_context(open(os.devnull)).fileno() if os.isatty(0) else 0
        stdout, stderr = (_pipe_to(each, cleanup) if os.isatty(each) else each for each in (1, 2))
        child = await workspace.open_shell(arguments, (stdin, stdout, stderr), {})
        return await _finish(child)


async def _run_on_terminal(workspace: LocalWorkspace) -> tuple[int, CapReport]:
    our_end, shell_end = pty.openpty()

    def copy_window_size() -> None:
        termios.tcsetwinsize(our_end, termios.tcgetwinsize(0))

    with ExitStack() as cleanup:
        cleanup.callback(os.close, our_end)
        cleanup.callback(os.close, shell_end)
        copy_window_size()
        asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, copy_window_size)
        cleanup.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
        tty.setraw(0, termios.TCSADRAIN)
        cleanup.enter_context(_relay(0, our_end))
        cleanup.enter_context(_relay(our_end, 1, drain=True))
        env = {"TERM": os.environ.get("TERM", "dumb")}
        child = await workspace.open_shell([], (shell_end, shell_end, shell_end), env)
        return await _finish(child)


async def _finish(child: WatchedChild) -> tuple[int, CapReport]:
    exit_code = shell_exit_code(await child.wait())
    return exit_code, await child.report(exit_code, is_shown=True)


def _pipe_to(target: int, cleanup: ExitStack) -> int:
    reader, writer = os.pipe()
    cleanup.callback(os.close, reader)
    cleanup.callback(os.close, writer)
    cleanup.enter_context(_relay(reader, target, drain=True))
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
