"""Gives the gate's reviewers Bash and RunWithoutChange, in checkouts that are thrown away."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gitteam.agent.base import Tool, ToolResult
from gitteam.agent.tools.permissions import Permissions, patterns_for
from gitteam.agent.tools.shell import BashArguments, command_answer
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.guards.policy import Policy
from gitteam.review.base import ReviewRequest
from gitteam.review.change.command_log import CommandLog
from gitteam.review.change.without_change import without_change
from gitteam.roles.role import Role
from gitteam.roles.tool_names import RUN_WITHOUT_CHANGE
from gitteam.secrets import Secrets
from gitteam.waiting import in_thread, run_to_completion
from gitteam.workspace.base import CommandResult, Lease, Workspace, WorkspaceLost, Workspaces
from gitteam.workspace.pool import close_all

_PLACES = {"Bash": "with the change", RUN_WITHOUT_CHANGE: "without the change"}
_RESUMED = "This review was interrupted, and the files that you wrote before that are gone."


def with_gate_tools(role: Role) -> Role:
    """Let RunWithoutChange in a role's list grant Bash too, which then holds only in the gate."""
    if role.tools is None or patterns_for(role.tools, "Bash"):
        return role
    added = (f"Bash({pattern})" for pattern in patterns_for(role.tools, RUN_WITHOUT_CHANGE))
    return replace(role, tools=(*role.tools, *added))


@dataclass(kw_only=True)
class ReviewCommands:
    """Holds what the commands of all of a gate's reviewers share."""

    repo: Repo
    config: Config
    workspaces: Workspaces
    secrets: Secrets
    policy: Policy
    logs: Path

    def __post_init__(self) -> None:
        # These are not CI's slots, so neither ever waits for the other.
        self.slots = asyncio.Semaphore(self.config.ci_parallel)

    def allows(self, role: Role) -> bool:
        return Permissions((role,)).grants("Bash") and not self.policy.removes("Bash")

    @asynccontextmanager
    async def open(
        self, request: ReviewRequest, role: Role, key: str
    ) -> AsyncIterator["Checkouts"]:
        """Yield one reviewer's checkouts. The same `key` continues the same log."""
        path = self.logs / f"{key}.commands.json"
        log = await asyncio.to_thread(CommandLog, path, role.name, self.secrets)
        checkouts = Checkouts(self, request, log)
        try:
            yield checkouts
        finally:
            await run_to_completion(checkouts.close())


@dataclass
class _Checkout:
    workspace: Workspace
    description: str
    is_set_up: bool = False


@dataclass
class Checkouts:
    """Runs the commands of one reviewer. Each tool's checkout opens at its first call."""

    _shared: ReviewCommands
    _request: ReviewRequest
    log: CommandLog
    _open: dict[str, _Checkout] = field(default_factory=dict)
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    """An outside agent may call several tools at once."""

    def tools(self) -> list[Tool[BashArguments]]:
        descriptions = {
            "Bash": "Run a command at the root of a throwaway checkout of the change, in a new "
            f"shell with no terminal, for at most {self._shared.config.command_timeout:g} s.",
            RUN_WITHOUT_CHANGE: "Like Bash, but in a checkout of the base plus only the change's "
            "test files, which the result names.",
        }
        return [
            Tool(name, text, BashArguments, partial(self._call, name), writes=True)
            for name, text in descriptions.items()
        ]

    async def close(self) -> None:
        await close_all(checkout.workspace for checkout in self._open.values())

    async def _call(self, tool: str, arguments: BashArguments) -> ToolResult:
        async with self._one_at_a_time, self._shared.slots:
            try:
                return await self._run(tool, arguments)
            except WorkspaceLost as error:
                if lost := self._open.pop(tool, None):
                    await lost.workspace.close()
                raise GitteamError(error.problem, "The next call opens a new checkout.") from None

    async def _run(self, tool: str, arguments: BashArguments) -> ToolResult:
        config, command, notes = self._shared.config, arguments.command, []
        if tool not in self._open:
            notes += await self._open_checkout(tool)
        checkout = self._open[tool]
        where = _PLACES[tool] if checkout.is_set_up else f"{_PLACES[tool]} (set-up failed)"
        await in_thread(self.log.add, command, where)
        result = await checkout.workspace.run(command, timeout=arguments.seconds(config))
        await in_thread(self.log.finish, command, where, _status(result))
        answer = command_answer(result, config, arguments)
        # A test that passes without the change is the finding, so a pass is spelled out.
        output = f"{answer.text}\nExit code 0." if result.ok else answer.text
        text = "\n\n".join(filter(None, [checkout.description, *notes, output]))
        return replace(answer, text=text)

    async def _open_checkout(self, tool: str) -> list[str]:
        """Open and set up a tool's checkout, and return what the reviewer should know of that."""
        commit, description = self._request.head, ""
        if tool == RUN_WITHOUT_CHANGE:
            base = await in_thread(without_change, self._shared.repo, self._request)
            commit, description = base.commit, base.description
        workspace = await self._shared.workspaces.open(Lease(purpose="review", commit=commit))
        checkout = self._open[tool] = _Checkout(workspace, description)
        setup = await workspace.prepare()
        checkout.is_set_up = setup.ok
        notes = [_RESUMED] if self.log.is_resumed else []
        if not setup.ok:
            notes.append(
                f"Set-up failed here:\n{setup.output.strip()}\n\n"
                "So a command may fail for that reason alone. Yours ran all the same:"
            )
        return notes


def _status(result: CommandResult) -> str:
    if result.timed_out:
        return "timed out"
    return "killed" if result.killed else f"exit {result.exit_code}"
