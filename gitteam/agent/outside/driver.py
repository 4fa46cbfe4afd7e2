"""How gitteam speaks to one kind of outside agent, and what it asks in return."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from gitteam.agent.base import ToolResult
from gitteam.agent.outside.programs import Program
from gitteam.model.errors import ModelError
from gitteam.model.prices import Usage
from gitteam.workspace.base import Process, Workspace

Stop = Literal["end_turn", "refusal", "interrupted", "forgotten"]
"""`forgotten`: it was interrupted, and its session no longer holds what it did."""

_SECONDS_TO_EXIT = 5


class SessionLost(ModelError):
    """The agent no longer has the session that it was asked to resume."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    program: Program
    workspace: Workspace
    system: str
    model: str
    effort: str | None
    own_tools: Sequence[str]
    """The agent's own tools that it may use, by gitteam's names."""
    relay: Sequence[str]
    """The command of the MCP server that has all the other tools."""
    cleanup: AsyncExitStack

    async def spawn(self, *arguments: str, cwd: str = ".", **env: str) -> Process:
        environment = self.program.environment(own_tools=bool(self.own_tools))
        argv = ["sh", "-c", 'cd "$0" && exec "$@"', cwd, *self.program.argv(), *arguments]
        process = await self.workspace.spawn(argv, environment | env)
        self.cleanup.push_async_callback(process.kill)
        return process


class Overseer(Protocol):
    async def permit(self, call_id: str, tool: str, arguments: dict[str, Any]) -> str | None:
        """Why the agent may not make this call of a tool of its own, if it may not."""

    async def finished(
        self, call_id: str, tool: str, arguments: dict[str, Any], result: ToolResult
    ) -> None: ...

    async def should_stop(self) -> bool:
        """Asked between steps: the turn is over, a cap is reached, or there is news."""

    def remark(self, text: str) -> None:
        """Have the agent told this before its next step."""

    def said(self, text: str) -> None: ...

    def used(self, model: str, usage: Usage) -> None: ...

    def cost_so_far(self, session_usd: float) -> None: ...


class Driver(Protocol):
    async def open(self, session: str | None) -> str:
        """Start the program and resume `session`, or begin one. Returns its id."""

    async def prompt(self, text: str) -> Stop: ...

    async def before_last_result(self) -> None:
        """A call has ended the turn; its result must not lead to another model call."""

    async def close(self) -> None:
        """Let an idle program exit by itself. `Launch.cleanup` ends any other."""


async def last_words(process: Process) -> str:
    """Let a program exit, which saves its session, and return the end of its stderr."""
    process.stdin.close()
    with suppress(TimeoutError):
        return (await asyncio.wait_for(process.wait(), _SECONDS_TO_EXIT)).output.strip()[-1000:]
    return ""
