"""The workspaces that live tasks hold."""

import asyncio
from collections.abc import Iterator

from gitteam.board.task import Task
from gitteam.team.state.context import Context
from gitteam.workspace.base import Lease, Workspace


class TaskWorkspaces:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._open: dict[str, Workspace] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._open))

    def held(self, task_id: str) -> Workspace | None:
        return self._open.get(task_id)

    async def ready(self, task: Task) -> tuple[Workspace, str]:
        """The task's workspace, merged and set up, and what its teammate must know about it."""
        if task.id not in self._open:
            self._open[task.id] = await self.context.workspaces.open(await self._lease(task))
        workspace, remarks = self._open[task.id], []
        if task.merge:
            conflicts = await workspace.merge(task.merge)
            remarks.append(
                f"The latest `{self.context.lander.target}` is merged into your worktree."
            )
            if conflicts:
                remarks.append(f"Resolve the conflicts in: {', '.join(conflicts)}.")
        setup = await workspace.prepare()
        if not setup.ok:
            remarks.append(f"Set-up failed. Mend the cause and call Setup.\n{setup.output}")
        return workspace, " ".join(remarks)

    async def close(self, task_id: str) -> None:
        if workspace := self._open.pop(task_id, None):
            await workspace.close()

    async def clear(self, task: Task) -> None:
        """Close the workspace of a task that is over. A branch that only holds what landed goes."""
        await self.close(task.id)
        if task.status == "completed" and task.landing and task.submission:
            ref = f"refs/heads/{self.context.paths.task_branch(task.id)}"
            await asyncio.to_thread(self._delete_unless_in_use, ref, task.submission)

    def _delete_unless_in_use(self, ref: str, commit: str) -> None:
        git = self.context.paths.repo.git
        if not git.run("for-each-ref", "--format=%(worktreepath)", ref):
            git.attempt("update-ref", "-d", ref, commit)

    async def close_all(self) -> None:
        closed = await asyncio.gather(*map(self.close, ids := list(self)), return_exceptions=True)
        for task_id, failure in zip(ids, closed, strict=True):
            if failure:
                self.context.notice(f"Its work stays in its worktree, unsaved: {failure}", task_id)

    async def branch_point(self, task: Task) -> str:
        """The commit of the target that a task's work builds on."""
        context = self.context
        if task.base:
            return task.base
        if (partner := await self._partner(task)) and partner.base:
            return partner.base
        tip, branch = await context.lander.tip(), context.paths.task_branch(task.id)
        if task.attempt == 0:
            return tip
        # A person may have begun the branch and released the task.
        git = context.paths.repo.git
        return (
            await asyncio.to_thread(git.optional, "merge-base", tip, f"refs/heads/{branch}") or tip
        )

    async def _lease(self, task: Task) -> Lease:
        base, partner = await self.branch_point(task), await self._partner(task)
        start = partner.submission if partner and partner.submission else base
        branch = self.context.paths.task_branch(task.id)
        grants = self.context.agents.grants(self.context.role(task))
        return Lease(purpose="task", commit=start, base=base, branch=branch, grants=grants)

    async def _partner(self, task: Task) -> Task | None:
        partner = await self.context.task(task.land_with) if task.land_with else None
        return partner if partner and partner.status == "in_review" else None
