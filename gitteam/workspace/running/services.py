"""Starts the config's `services`, and waits until each is ready."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from gitteam.clock import awake_time
from gitteam.waiting import POLL_SECONDS
from gitteam.workspace.base import CommandResult
from gitteam.workspace.running.commands import Command

_TIMEOUT_SECONDS = 60
_WARM_UP_SECONDS = 1
# This prints the sockets of the sandbox's processes, and then every listening socket. On macOS,
# lsof prints the address of each listening socket of theirs, after an `n`.
_LIST_SOCKETS = """
[ -d /proc/net ] || { PATH=$PATH:/usr/sbin; exec lsof -nP -w -iTCP -sTCP:LISTEN -Fn; }
ls -l /proc/[0-9]*/fd 2>&- | grep -o 'socket:.*'; grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6
"""

StartCommand = Callable[[str], Awaitable[Command]]


async def start_services(services: Sequence[str], start: StartCommand) -> CommandResult | None:
    """Start each once the last has exited or listens on a new port. Return any failure."""
    for service in services:
        before = await _listening_sockets(start)
        command = await start(service)
        if await _exits_early(command, before, start):
            result = await command.finish(None)
            if not result.ok:
                return replace(result, output=f"The service `{service}` failed:\n{result.output}")
    return None


async def _exits_early(command: Command, before: set[str], start: StartCommand) -> bool:
    exited = asyncio.ensure_future(command.child.wait())
    deadline = awake_time() + _TIMEOUT_SECONDS
    try:
        while awake_time() < deadline:
            await asyncio.wait([exited], timeout=POLL_SECONDS)
            if exited.done() or await _listening_sockets(start) - before:
                break
        # A database listens a moment before it answers.
        await asyncio.wait([exited], timeout=_WARM_UP_SECONDS)
        return exited.done()
    finally:
        exited.cancel()


async def _listening_sockets(start: StartCommand) -> set[str]:
    command = await start(_LIST_SOCKETS)
    output = (await command.finish(_TIMEOUT_SECONDS)).output
    listening = {row[9] for row in map(str.split, output.splitlines()) if len(row) > 9}
    from_lsof = re.findall(r"^n\S+:\d+$", output, re.MULTILINE)
    return listening.intersection(re.findall(r"socket:\[(\d+)\]", output)).union(from_lsof)
