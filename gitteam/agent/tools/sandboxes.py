"""Finds the workspace in which an assignment's hooks and MCP servers run."""

import asyncio
from dataclasses import dataclass, field

from gitteam.agent.base import Assignment
from gitteam.errors import GitteamError
from gitteam.git.refs import rev_parse
from gitteam.git.repo import Repo
from gitteam.workspace.base import Lease, Workspace, Workspaces


@dataclass
class Sandboxes:
    repo: Repo
    workspaces: Workspaces | None
    revision: str
    _shared: Workspace | None = None
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def workspace_for(self, assignment: Assignment) -> Workspace:
        """Return the assignment's own workspace, or else a shared, read-only one at `revision`."""
        if assignment.workspace:
            return assignment.workspace
        if not self.workspaces:
            raise GitteamError("There is no sandbox here to run it in.")
        async with self._opening:
            if not self._shared:
                commit = await asyncio.to_thread(rev_parse, self.repo.git, self.revision)
                lease = Lease(purpose="scratch", commit=commit, read_only=True)
                self._shared = await self.workspaces.open(lease)
                await self._shared.prepare()
        return self._shared

    async def close(self) -> None:
        shared, self._shared = self._shared, None
        if shared:
            await shared.close()
