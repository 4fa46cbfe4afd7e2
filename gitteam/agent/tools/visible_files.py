"""Gives an agent its files and CI's logs, except the files that a `Read` rule forbids."""

import asyncio
import posixpath
from dataclasses import replace
from pathlib import Path

from gitteam.agent.tools.agent_guards import AgentGuards
from gitteam.workspace.base import CI_LOGS, Search
from gitteam.workspace.files.tree import Tree
from gitteam.workspace.reading.search import search_files


class VisibleFiles:
    """A call that names a forbidden file is refused before it gets here."""

    def __init__(self, guards: AgentGuards, ci_logs: Path | None) -> None:
        self._logs = Tree(ci_logs, Path(CI_LOGS)) if ci_logs else None
        self._guards = guards
        self._files = guards.assignment.files
        self.root = self._files.root

    async def resolve(self, path: str) -> str:
        return await self._files.resolve(path)

    async def read(self, path: str) -> bytes:
        if self._logs and posixpath.dirname(path) == CI_LOGS:
            return await asyncio.to_thread(self._logs.read, path)
        return await self._files.read(path)

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        is_hidden = self._guards.current.policy.is_hidden
        return [name for name in await self._files.glob(pattern, path) if not is_hidden(name)]

    async def grep(self, search: Search) -> list[str]:
        if posixpath.dirname(search.path) == CI_LOGS:
            contents = [(search.path, await self.read(search.path))]
            return await asyncio.to_thread(search_files, search, contents)
        policy = self._guards.current.policy
        is_hidden = policy.is_hidden if policy.hides_files else None
        return await self._files.grep(replace(search, is_hidden=is_hidden))
