"""Builds the system prompt and the tools for an assignment."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from gitteam.agent.base import Assignment, Tool
from gitteam.agent.prompt.instructions import project_instructions
from gitteam.agent.prompt.memory import Memory
from gitteam.agent.prompt.project_files import ProjectFiles
from gitteam.agent.prompt.skills import Skill, load_skills, skill_tools
from gitteam.agent.tools.editing import editing_tools
from gitteam.agent.tools.mcp.settings import mcp_server_names, server_settings
from gitteam.agent.tools.permissions import Permissions
from gitteam.agent.tools.reading import reading_tools
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.agent.tools.shell import shell_tool
from gitteam.agent.tools.tool_hooks import ToolHooks
from gitteam.agent.tools.toolbox import Toolbox
from gitteam.agent.tools.web import web_definitions
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.hooks.runner import Hooks
from gitteam.model.messages import sendable
from gitteam.roles.role import Role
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
    _warnings: set[str] = field(default_factory=set)

    async def system_prompt(self, assignment: Assignment) -> str:
        """Build the prompt. It names no member or task, so that teammates share a cached prefix."""
        role = assignment.role
        instructions, skills, notes = await asyncio.to_thread(
            lambda: (self._instructions, self._skills, self.memory.recall(role))
        )
        for name in set(role.skills) - set(skills):
            self._warn(role, f"There is no skill `{name}`. {did_you_mean(name, skills)}")
        preloaded = (skills[name].text() for name in role.skills if name in skills)
        parts = (role.prompt, assignment.briefing, _TOOL_USE, instructions, *preloaded, notes)
        text = "\n\n".join(part.strip() for part in parts if part.strip())
        return sendable(self.secrets.redact_known(text))

    def toolbox(self, assignment: Assignment, extra_tools: Sequence[Tool[Any]]) -> Toolbox:
        permissions = Permissions.of(assignment)
        tools = reading_tools(assignment.files)
        if assignment.workspace:
            tools += editing_tools(assignment.workspace)
            tools.append(shell_tool(assignment.workspace, self.config))
        tools += skill_tools(self._skills, partial(permissions.permits_name, "Skill"))
        tools += [*self.memory.tools(assignment), *extra_tools, *assignment.tools]
        hooks = ToolHooks(assignment, self.hooks, self.sandboxes)
        return Toolbox(assignment, tools, hooks, self.events, self.secrets)

    def web_tools(self, assignment: Assignment) -> list[dict[str, Any]]:
        definitions = web_definitions(Permissions.of(assignment))
        if definitions and not self.config.network:
            self._warn(assignment.role, "Its web tools are off until you grant `network`.")
            return []
        return definitions

    async def mcp_tools(self, assignment: Assignment, cleanup: AsyncExitStack) -> list[Tool[Any]]:
        """Connect to the role's MCP servers and list their tools. Warn of a server that fails."""
        if assignment.callers:
            return []  # A subagent uses its caller's servers.
        role, tools = assignment.role, []
        for name in mcp_server_names(role):
            from gitteam.agent.tools.mcp.client import Connection  # The SDK is slow to import.

            try:
                settings = await asyncio.to_thread(
                    server_settings, name, role, self.project, self.config
                )
                sandbox = partial(self.sandboxes.workspace_for, assignment)
                connection = Connection(name, settings, sandbox, self.config.command_timeout)
                cleanup.push_async_callback(connection.close)
                tools += await connection.tools()
            except GitteamError as error:
                self._warn(role, f"The MCP server `{name}` is off. {error.problem} {error.fix}")
        return tools

    @cached_property
    def _instructions(self) -> str:
        return project_instructions(self.project)

    @cached_property
    def _skills(self) -> dict[str, Skill]:
        return load_skills(self.project)

    def _warn(self, role: Role, problem: str) -> None:
        if (text := f"Role {role.name}: {problem}".strip()) not in self._warnings:
            self._warnings.add(text)
            self.events.warn(text)
