"""Starting the config's `services`, and knowing when each is ready."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from gitteam.waiting import POLL_SECONDS
from gitteam.workspace.base import CommandResult
from gitteam.workspace.commands import Command

_LONGEST_WAIT = 60
_SETTLING_SECONDS = 1
# The sockets of the processes in sight, then every socket that listens.
_SOCKETS = (
    "ls -l /proc/[0-9]*/fd 2>&- | grep -o 'socket:.*'; grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6"
)

Start = Callable[[str], Awaitable[Command]]


async def start_services(services: Sequence[str], start: Start) -> CommandResult:
    """One after another. A service is ready when its command exits, or listens on a new port."""
    for service in services:
        before = await _listeners(start)
        command = await start(service)
        if await _exits_before_it_listens(command, before, start):
            result = await command.finish(None)
            if not result.ok:
                return replace(result, output=f"The service `{service}` failed:\n{result.output}")
    return CommandResult(exit_code=0, output="")


async def _exits_before_it_listens(command: Command, before: set[str], start: Start) -> bool:
    exited = asyncio.ensure_future(command.child.wait())
    deadline = time.monotonic() + _LONGEST_WAIT
    try:
        while time.monotonic() < deadline:
            await asyncio.wait([exited], timeout=POLL_SECONDS)
            if exited.done() or await _listeners(start) - before:
                break
        # A database listens a moment before it answers.
        await asyncio.wait([exited], timeout=_SETTLING_SECONDS)
        return exited.done()
    finally:
        exited.cancel()


async def _listeners(start: Start) -> set[str]:
    output = (await (await start(_SOCKETS)).finish(_LONGEST_WAIT)).output
    listening = {row[9] for row in map(str.split, output.splitlines()) if len(row) > 9}
    return listening & set(re.findall(r"socket:\[(\d+)\]", output))
