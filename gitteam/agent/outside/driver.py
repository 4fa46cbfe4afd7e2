"""The Driver protocol, through which gitteam starts and prompts one kind of outside agent."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Literal, Protocol

from gitteam.agent.outside.places import ProgramPlace
from gitteam.agent.outside.programs import Program
from gitteam.model.errors import ModelError
from gitteam.model.messages import ContentBlock
from gitteam.workspace.base import Process

Stop = Literal["end_turn", "refusal", "interrupted", "forgotten"]
"""Why a prompt ended. `forgotten` means interrupted, with its steps dropped from the session."""

_SECONDS_TO_EXIT = 5


class SessionLost(ModelError):
    """The agent no longer has the session that it was asked to resume."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    program: Program
    place: ProgramPlace
    system: str
    model: str
    effort: str | None
    own_tools: Sequence[str]
    """The agent's own tools that it may use, by gitteam's names."""
    mcp_command: Sequence[str]
    """The command that connects to gitteam's MCP server, which has all the other tools."""
    cleanup: AsyncExitStack

    async def spawn(self, *arguments: str) -> Process:
        argv = [str(self.program.executable()), *self.program.command[1:], *arguments]
        process = await self.place.spawn(argv, self.program.environment())
        self.cleanup.push_async_callback(process.kill)
        return process


class Driver(Protocol):
    async def open(self, session: str | None) -> str:
        """Start the program, resume `session` or begin a new one, and return the session's id."""

    async def prompt(self, text: str, media: Sequence[ContentBlock]) -> Stop:
        """Send the text, followed by any pictures and PDF files."""

    async def before_last_result(self) -> None:
        """Make sure that the result of the call that ended the turn leads to no model call."""

    async def close(self) -> None:
        """Let an idle program exit by itself. `Launch.cleanup` kills a busy one."""


async def exit_output(process: Process) -> str:
    """Let a program exit, which saves its session, and return the end of its stderr."""
    process.stdin.close()
    with suppress(TimeoutError):
        return (await asyncio.wait_for(process.wait(), _SECONDS_TO_EXIT)).output.strip()[-1000:]
    return ""
