"""The rules and hooks that bind one agent: the project's, its roles' and its loaded skills'."""

from collections.abc import Mapping
from typing import Any

from gitteam.agent.base import Assignment
from gitteam.agent.prompt.skills import Skill
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.guards.calls import Call
from gitteam.guards.hooks.answers import Answer
from gitteam.guards.hooks.config import Hook
from gitteam.guards.load import Guards
from gitteam.guards.settings import Source


class AgentGuards:
    def __init__(
        self,
        assignment: Assignment,
        guards: Guards,
        skills: Mapping[str, Skill],
        sandboxes: Sandboxes,
    ) -> None:
        for caller in assignment.callers:
            guards = guards.for_role(caller)
        self.assignment = assignment
        self.current = guards.for_role(assignment.role, as_subagent=bool(assignment.callers))
        self.stop_reason: str | None = None
        """Set once a hook has told the agent to stop."""
        self._skills = dict(skills)
        self._sandboxes = sandboxes
        self._spent: set[str] = set()
        for name in (*assignment.role.skills, *assignment.loaded_skills):
            self.load_skill(name)

    def load_skill(self, name: str) -> None:
        """Add the skill's hooks and `disallowed-tools`, for this agent and its later subagents."""
        if skill := self._skills.pop(name, None):
            self.assignment.loaded_skills.add(name)
            source = Source(f"skill {name}")
            hooks = self.current.read_hooks(skill.hooks, source)
            self.current = self.current.with_own(source, hooks, skill.disallowed_tools)

    def hooks_for(self, event: str, name: str = "", call: Call | None = None) -> list[Hook]:
        hooks = self.current.hooks.matching(event, name, call)
        return [hook for hook in hooks if str(hook) not in self._spent]

    async def run(self, hooks: list[Hook], **payload: Any) -> Answer:
        """Run hooks in the agent's sandbox. Raise HookStopped if one stops the agent."""
        if not hooks:
            return Answer()
        self._spent.update(str(hook) for hook in hooks if hook.once)
        assignment = self.assignment
        payload["session_id"] = assignment.conversation
        if assignment.callers:
            payload |= {"agent_id": assignment.conversation, "agent_type": assignment.role.name}
        workspace = await self._sandboxes.workspace_for(assignment)
        return await self.current.hooks.run(hooks, workspace, payload)
