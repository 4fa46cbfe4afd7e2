"""Runs a role's assignment, in the built-in loop or in an outside agent."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gitteam.agent.base import Assignment, Note, Outcome, Tool
from gitteam.agent.loop import Turn
from gitteam.agent.outside.agents import OutsideAgents
from gitteam.agent.outside.programs import program_for
from gitteam.agent.prompt.memory import Memory
from gitteam.agent.prompt.project_files import ProjectFiles
from gitteam.agent.prompt_and_tools import PromptAndTools
from gitteam.agent.subagents import Subagents
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.agent.transcript import Transcript
from gitteam.board.board import Board
from gitteam.config import Config
from gitteam.events import EventLog
from gitteam.git.repo import Repo
from gitteam.hooks.runner import Hooks
from gitteam.model.budget import Budget
from gitteam.model.client import ModelClient
from gitteam.model.messages import PromptPrefix
from gitteam.model.prices import Model
from gitteam.model.providers import connect
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.secrets import Secrets
from gitteam.workspace.base import Grants, WorkspaceLost, Workspaces


@dataclass(kw_only=True)
class Agents:
    repo: Repo
    config: Config
    roles: Roles
    budget: Budget
    events: EventLog
    transcripts: Path
    secrets: Secrets
    workspaces: Workspaces | None = None
    board: Board | None = None
    """Stores the roles' memories."""
    hooks: Hooks | None = None
    instructions_from: str | None = None
    """The commit to read CLAUDE.md, skills and memory from, instead of the checkout."""
    before_request: Callable[[], Awaitable[None]] | None = None
    """Awaited before every model call. A paused run waits there."""

    def __post_init__(self) -> None:
        self._client = ModelClient(partial(connect, self.config), self.budget, self.events)
        self._outside = OutsideAgents(self.repo, self.config, self.budget, self.workspaces)
        self._sandboxes = Sandboxes(self.repo, self.workspaces, self.instructions_from or "HEAD")
        project = ProjectFiles(self.repo, self.instructions_from)
        self._prompt_and_tools = PromptAndTools(
            config=self.config,
            project=project,
            memory=Memory(project, self.board, self.secrets),
            sandboxes=self._sandboxes,
            hooks=self.hooks or Hooks(),
            events=self.events,
            secrets=self.secrets,
        )

    def check_credentials(self, roles: Iterable[Role]) -> None:
        """Raise GitteamError if a role cannot reach its model. This blocks, but calls no model."""
        for role in roles:
            if program := program_for(role, self.config):
                program.check(self.config)
            else:
                self._client.connect()

    def grants(self, role: Role) -> Grants:
        """Return what a workspace must allow for the role's outside agent, if it has one."""
        program = program_for(role, self.config)
        return self._outside.grants(program) if program else Grants()

    def describe(self, role: Role) -> str:
        """Describe the role's outside agent and its grants. Return "" if it has none."""
        if not (program := program_for(role, self.config)):
            return ""
        granted = ", ".join(["the network", *program.sign_in()])
        return f"{role.name} runs `{' '.join(program.command)}`, which is granted {granted}"

    async def close(self) -> None:
        await self._sandboxes.close()
        await self._outside.close()
        await self._client.close()

    async def run(self, assignment: Assignment) -> Outcome:
        if assignment.role.initial_prompt and not assignment.callers:
            first = Note("initial-prompt", assignment.role.initial_prompt)
            assignment = replace(assignment, prompts=[first, *assignment.prompts])
        try:
            system = await self._prompt_and_tools.system_prompt(assignment)
            async with AsyncExitStack() as cleanup:
                mcp_tools = await self._prompt_and_tools.mcp_tools(assignment, cleanup)
                return await self._run_turn(assignment, system, mcp_tools)
        except WorkspaceLost:
            if not assignment.workspace:
                # It was the shared workspace that was lost. The next assignment opens a new one.
                await self._sandboxes.close()
            raise

    async def _run_turn(
        self, assignment: Assignment, system: str, mcp_tools: Sequence[Tool[Any]]
    ) -> Outcome:
        role, conversation = assignment.role, assignment.conversation
        model = Model.named(assignment.model or self.config.model, self.config.provider).id
        transcript = await asyncio.to_thread(Transcript.load, self.transcripts, conversation)
        subagents = Subagents(
            agent=self,
            caller=replace(assignment, default_model=model, tools=mcp_tools),
            transcript=transcript,
            roles=self.roles,
            workspaces=self.workspaces,
        )
        extra_tools = [] if assignment.callers else [subagents.tool(), *mcp_tools]
        toolbox = self._prompt_and_tools.toolbox(assignment, extra_tools)
        tools = [*toolbox.definitions(), *self._prompt_and_tools.web_tools(assignment)]
        turn = Turn(
            assignment=assignment,
            # An alias can be redefined as another alias, so it is looked up once more.
            model=Model.named(model, self.config.provider),
            new_prefix=PromptPrefix(model=model, system=system, tools=tools),
            transcript=transcript,
            toolbox=toolbox,
            inbox=subagents,
            client=self._client,
            events=self.events,
            secrets=self.secrets,
            max_turns=role.max_turns or self.config.max_turns,
            before_request=partial(self._before_request, assignment),
            wait_for_subagent=subagents.wait_for_report,
        )
        async with aclosing(subagents):
            if program := program_for(role, self.config):
                return await self._outside.run(program, turn)
            return await turn.run()

    async def _before_request(self, assignment: Assignment) -> None:
        if assignment.before_request:
            await assignment.before_request()
        if self.before_request:
            await self.before_request()
