"""What a role is given: its system prompt and its tools."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

from gitteam.agent.base import Assignment, Tool
from gitteam.agent.prompt.instructions import project_instructions
from gitteam.agent.prompt.memory import Memory
from gitteam.agent.prompt.project_files import ProjectFiles
from gitteam.agent.prompt.skills import Skill, load_skills, skill_tools
from gitteam.agent.tools.editing import editing_tools
from gitteam.agent.tools.mcp.settings import servers_of, settings_of
from gitteam.agent.tools.permissions import Permissions
from gitteam.agent.tools.reading import reading_tools
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.agent.tools.shell import shell_tool
from gitteam.agent.tools.tool_hooks import ToolHooks
from gitteam.agent.tools.toolbox import Toolbox
from gitteam.agent.tools.web import web_definitions
from gitteam.agent.transcript import sendable
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog, Notice
from gitteam.hooks.runner import Hooks
from gitteam.secrets import Secrets
from gitteam.text import did_you_mean

_TOOL_USE = (
    "Paths are relative to the repository root. Put calls that do not depend on each other in one "
    "reply."
)


@dataclass(kw_only=True)
class PromptAndTools:
    config: Config
    project: ProjectFiles
    memory: Memory
    sandboxes: Sandboxes
    hooks: Hooks
    events: EventLog
    secrets: Secrets

    def __post_init__(self) -> None:
        self._warnings: set[str] = set()

    async def system_prompt(self, job: Assignment) -> str:
        """Holds nothing about the member or the task, so that teammates share a cached prefix."""
        instructions, skills, notes = await asyncio.to_thread(
            lambda: (self._instructions, self._skills, self.memory.recall(job.role))
        )
        for name in set(job.role.skills) - set(skills):
            self._warn(job, f"There is no skill `{name}`. {did_you_mean(name, skills)}")
        preloaded = (skills[name].text() for name in job.role.skills if name in skills)
        parts = (job.role.prompt, job.briefing, _TOOL_USE, instructions, *preloaded, notes)
        text = "\n\n".join(part.strip() for part in parts if part.strip())
        return sendable(self.secrets.hide_known(text))

    def toolbox(self, job: Assignment, more: Sequence[Tool[Any]]) -> Toolbox:
        permissions = Permissions.of(job)
        tools = reading_tools(job.files)
        if job.workspace:
            tools += editing_tools(job.workspace)
            tools.append(shell_tool(job.workspace, self.config.command_timeout))
        tools += skill_tools(self._skills, partial(permissions.permits_name, "Skill"))
        tools += [*self.memory.tools(job), *more, *job.tools]
        hooks = ToolHooks(
            job, reduce(Hooks.for_role, permissions.roles, self.hooks), self.sandboxes
        )
        return Toolbox(job, tools, hooks, self.events, self.secrets)

    def web_tools(self, job: Assignment) -> list[dict[str, Any]]:
        definitions = web_definitions(Permissions.of(job))
        if definitions and not self.config.network:
            self._warn(job, "Its web tools are off until you grant `network`.")
            return []
        return definitions

    async def mcp_tools(self, job: Assignment, opened: AsyncExitStack) -> list[Tool[Any]]:
        """A server that fails is reported, and stops nothing else."""
        tools = []
        for name in servers_of(job.role):
            from gitteam.agent.tools.mcp.client import Connection  # The SDK is slow to import.

            try:
                settings = await asyncio.to_thread(
                    settings_of, name, job.role, self.project, self.config
                )
                sandbox = partial(self.sandboxes.of, job)
                connection = Connection(name, settings, sandbox, self.config.command_timeout)
                opened.push_async_callback(connection.close)
                tools += await connection.tools()
            except GitteamError as error:
                self._warn(job, f"The MCP server `{name}` is off. {error.problem} {error.fix}")
        return tools

    @cached_property
    def _instructions(self) -> str:
        return project_instructions(self.project)

    @cached_property
    def _skills(self) -> dict[str, Skill]:
        return load_skills(self.project)

    def _warn(self, job: Assignment, problem: str) -> None:
        if (text := f"Role {job.role.name}: {problem}".strip()) not in self._warnings:
            self._warnings.add(text)
            self.events.emit(Notice(text=text, level="warning"))
