"""Builds the system prompt and the tools for an assignment."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from gitteam.agent.base import Assignment, Tool
from gitteam.agent.prompt.instructions import Instructions
from gitteam.agent.prompt.memory import Memory
from gitteam.agent.prompt.project_text import ProjectText
from gitteam.agent.prompt.skills import Skill, load_skills, skill_tools
from gitteam.agent.tools.agent_guards import AgentGuards
from gitteam.agent.tools.call_guards import CallGuards
from gitteam.agent.tools.editing import editing_tools
from gitteam.agent.tools.mcp.settings import mcp_server_names, server_settings
from gitteam.agent.tools.permissions import Permissions
from gitteam.agent.tools.reading import reading_tools
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.agent.tools.shell import shell_tool
from gitteam.agent.tools.toolbox import Toolbox
from gitteam.agent.tools.visible_files import VisibleFiles
from gitteam.agent.tools.web import MISSING_ON, web_definitions
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.git.project_files import CheckoutFiles, CommittedFiles
from gitteam.guards.load import Guards
from gitteam.guards.settings import Source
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
    project: ProjectText
    memory: Memory
    sandboxes: Sandboxes
    guards: Guards
    events: EventLog
    secrets: Secrets
    ci_logs: Path | None
    _warnings: set[str] = field(default_factory=set)

    def instructions(self, assignment: Assignment) -> Instructions:
        """A reviewer's come from the base, since the checkout may hold the change or other work."""
        review, repo = assignment.review, self.project.repo
        if not (review and isinstance(self.project.files, CheckoutFiles)):
            return self._instructions
        base = CommittedFiles(repo.git, review.base, untracked_too=True)
        return Instructions(ProjectText(repo, base))

    def read_skill_hooks(self) -> None:
        for skill in self._skills.values():
            self.guards.read_hooks(skill.hooks, Source(f"skill {skill.name}"))

    async def system_prompt(self, assignment: Assignment, instructions: Instructions) -> str:
        """Build the prompt. It names no member or task, so that teammates share a cached prefix."""
        role = assignment.role
        general, skills, notes = await asyncio.to_thread(
            lambda: (instructions.general(), self._skills, self.memory.recall(role))
        )
        for name in set(role.skills) - set(skills):
            self._warn(role, f"There is no skill `{name}`. {did_you_mean(name, skills)}")
        preloaded = (skills[name].text() for name in role.skills if name in skills)
        parts = (role.prompt, assignment.briefing, _TOOL_USE, general, *preloaded, notes)
        text = "\n\n".join(part.strip() for part in parts if part.strip())
        return sendable(self.secrets.redact_known(text))

    def toolbox(self, assignment: Assignment, extra_tools: Sequence[Tool[Any]]) -> Toolbox:
        permissions = Permissions.of(assignment)
        guards = AgentGuards(assignment, self.guards, self._skills, self.sandboxes)
        tools = reading_tools(VisibleFiles(guards, self.ci_logs))
        if assignment.workspace:
            tools += editing_tools(assignment.workspace)
            tools.append(shell_tool(assignment.workspace, self.config))

        def may_load(skill: str) -> bool:
            is_denied = guards.current.policy.denies_name("Skill", skill)
            return permissions.permits_name("Skill", skill) and not is_denied

        tools += skill_tools(self._skills, may_load)
        tools += [*self.memory.tools(assignment), *extra_tools, *assignment.tools]
        return Toolbox(assignment, tools, CallGuards(guards), self.events, self.secrets)

    def web_tools(self, guards: AgentGuards, provider: str) -> list[dict[str, Any]]:
        assignment = guards.assignment
        definitions = web_definitions(Permissions.of(assignment), guards.current.policy)
        if definitions and not self.config.network:
            self._warn(assignment.role, "Its web tools are off until you grant `network`.")
            return []
        missing = MISSING_ON.get(provider, ())
        for name in [each["name"] for each in definitions if each["name"] in missing]:
            self._warn(assignment.role, f"{provider} does not offer its tool {name}.")
        definitions = [each for each in definitions if each["name"] not in missing]
        # The API runs these tools itself, so no hook could check a call.
        for api_name, tool in {"web_search": "WebSearch", "web_fetch": "WebFetch"}.items():
            guarding = [hook for hook in guards.hooks_for("PreToolUse", tool) if hook.is_guard]
            if guarding and any(each["name"] == api_name for each in definitions):
                self._warn(assignment.role, f"{tool} is off. {guarding[0].name} cannot check it.")
                definitions = [each for each in definitions if each["name"] != api_name]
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
                command = [settings.command, *settings.args]
                if refusal := self.guards.limits.server_refusal(name, command, settings.url):
                    raise GitteamError(refusal)
                sandbox = partial(self.sandboxes.workspace_for, assignment)
                connection = Connection(name, settings, sandbox, self.config.command_timeout)
                cleanup.push_async_callback(connection.close)
                tools += await connection.tools()
            except GitteamError as error:
                self._warn(role, f"The MCP server `{name}` is off. {error.problem} {error.fix}")
        return tools

    @cached_property
    def _instructions(self) -> Instructions:
        return Instructions(self.project)

    @cached_property
    def _skills(self) -> dict[str, Skill]:
        return load_skills(self.project)

    def _warn(self, role: Role, problem: str) -> None:
        if (text := f"Role {role.name}: {problem}".strip()) not in self._warnings:
            self._warnings.add(text)
            self.events.warn(text)
