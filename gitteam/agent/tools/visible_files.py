"""Leaves out of Glob and Grep the files that a `Read` rule forbids."""

from dataclasses import replace

from gitteam.agent.tools.agent_guards import AgentGuards
from gitteam.workspace.base import Search


class VisibleFiles:
    """A call that names a forbidden file is refused before it gets here."""

    def __init__(self, guards: AgentGuards) -> None:
        self._guards = guards
        self._files = guards.assignment.files
        self.root = self._files.root

    async def resolve(self, path: str) -> str:
        return await self._files.resolve(path)

    async def read(self, path: str) -> bytes:
        return await self._files.read(path)

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        is_hidden = self._guards.current.policy.is_hidden
        return [name for name in await self._files.glob(pattern, path) if not is_hidden(name)]

    async def grep(self, search: Search) -> list[str]:
        policy = self._guards.current.policy
        is_hidden = policy.is_hidden if policy.hides_files else None
        return await self._files.grep(replace(search, is_hidden=is_hidden))
