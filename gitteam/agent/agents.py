"""Runs a role's assignment, in the built-in loop or in an outside agent."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

from gitteam.agent.base import Assignment, Note, Outcome, Tool
from gitteam.agent.client import ModelClient
from gitteam.agent.loop import Turn
from gitteam.agent.outside.agents import OutsideAgents
from gitteam.agent.prompt.memory import Memory
from gitteam.agent.prompt.project_files import ProjectFiles
from gitteam.agent.prompt_and_tools import PromptAndTools
from gitteam.agent.subagents import Subagents
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.agent.transcript import PromptPrefix, Transcript
from gitteam.board.board import Board
from gitteam.config import Config
from gitteam.events import EventLog
from gitteam.git.repo import Repo
from gitteam.hooks.runner import Hooks
from gitteam.model.budget import Budget
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.secrets import Secrets
from gitteam.workspace.base import Grants, WorkspaceLost, Workspaces


class Agents:
    def __init__(
        self,
        *,
        repo: Repo,
        config: Config,
        roles: Roles,
        budget: Budget,
        events: EventLog,
        transcripts: Path,
        secrets: Secrets,
        workspaces: Workspaces | None = None,
        board: Board | None = None,
        hooks: Hooks | None = None,
        instructions_from: str | None = None,
        before_request: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`board` stores the roles' memories, and `hooks` run around tool calls.

        CLAUDE.md, skills and memory come from the commit `instructions_from`, if given.
        `before_request` is awaited before every model call; a paused run waits there.
        """
        self._before_request = before_request
        self._config = config
        self._roles = roles
        self._events = events
        self._transcripts = transcripts
        self._secrets = secrets
        self._workspaces = workspaces
        self._client = ModelClient(config, budget, events)
        self._outside = OutsideAgents(repo, config, budget, workspaces)
        project = ProjectFiles(repo, instructions_from)
        self._equipment = PromptAndTools(
            config=config,
            project=project,
            memory=Memory(project, board, secrets),
            sandboxes=Sandboxes(repo, workspaces, instructions_from),
            hooks=hooks or Hooks(),
            events=events,
            secrets=secrets,
        )

    def check_credentials(self, roles: Iterable[Role]) -> None:
        """Raises GitteamError with the fix. No model is called."""
        for role in roles:
            if self._outside.runs(role):
                self._outside.check(role)
            else:
                _ = self._client.sdk

    def grants(self, role: Role) -> Grants:
        """What a workspace needs so that the role's outside agent, if any, can work in it."""
        return self._outside.grants(role)

    def describe(self, role: Role) -> str:
        """Those grants in words; empty for a role that the built-in loop runs."""
        return self._outside.describe(role)

    async def close(self) -> None:
        await self._equipment.sandboxes.close()
        await self._outside.close()
        await self._client.close()

    async def run(self, assignment: Assignment) -> Outcome:
        async def before_request() -> None:
            for wait in filter(None, (assignment.before_request, self._before_request)):
                await wait()

        try:
            return await self._run(replace(assignment, before_request=before_request))
        except WorkspaceLost:
            if not assignment.workspace:
                await self._equipment.sandboxes.close()
            raise

    async def _run(self, assignment: Assignment) -> Outcome:
        job, role = assignment, assignment.role
        if role.initial_prompt and not job.callers:
            job = replace(job, prompts=[Note("initial-prompt", role.initial_prompt), *job.prompts])
        system = await self._equipment.system_prompt(job)
        async with AsyncExitStack() as opened:
            # A subagent starts no server: it is lent its caller's.
            mcp_tools = [] if job.callers else await self._equipment.mcp_tools(job, opened)
            return await self._take_turn(job, system, mcp_tools)

    async def _take_turn(
        self, job: Assignment, system: str, mcp_tools: Sequence[Tool[Any]]
    ) -> Outcome:
        model = self._client.model(job.role.model or job.default_model or self._config.model).id
        transcript = await asyncio.to_thread(Transcript.load, self._transcripts, job.conversation)
        subagents = Subagents(
            agent=self,
            caller=replace(job, default_model=model, tools=mcp_tools),
            transcript=transcript,
            roles=self._roles,
            workspaces=self._workspaces,
        )
        toolbox = self._equipment.toolbox(
            job, [] if job.callers else [subagents.tool(), *mcp_tools]
        )
        tools = [*toolbox.definitions(), *self._equipment.web_tools(job)]
        turn = Turn(
            job=replace(job, inbox=subagents),
            setup=PromptPrefix(model=model, system=system, tools=tools),
            transcript=transcript,
            toolbox=toolbox,
            client=self._client,
            events=self._events,
            secrets=self._secrets,
            max_turns=job.role.max_turns or self._config.max_turns,
            await_background=subagents.await_report,
        )
        async with aclosing(subagents):
            return await (self._outside.run(turn) if self._outside.runs(job.role) else turn.run())
