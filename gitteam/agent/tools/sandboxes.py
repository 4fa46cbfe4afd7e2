"""Where hooks and MCP servers run."""

import asyncio

from gitteam.agent.base import Assignment
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.workspace.base import Lease, Workspace, Workspaces


class Sandboxes:
    """A job's own workspace. Jobs without one, such as the lead's, share a read-only one."""

    def __init__(self, repo: Repo, workspaces: Workspaces | None, commit: str | None) -> None:
        self._repo = repo
        self._workspaces = workspaces
        self._commit = commit or "HEAD"
        self._shared: Workspace | None = None
        self._opening = asyncio.Lock()

    async def of(self, job: Assignment) -> Workspace:
        if job.workspace:
            return job.workspace
        if not self._workspaces:
            raise GitteamError("There is no sandbox here to run it in.")
        async with self._opening:
            if not self._shared:
                commit = await asyncio.to_thread(self._repo.git.run, "rev-parse", self._commit)
                lease = Lease(purpose="scratch", commit=commit, read_only=True)
                self._shared = await self._workspaces.open(lease)
                await self._shared.prepare()
        return self._shared

    async def close(self) -> None:
        """The next job that needs one opens another."""
        shared, self._shared = self._shared, None
        if shared:
            await shared.close()
