"""The workspaces that claimed tasks hold, from the first turn until the task lands or parks.

A task that waits in the gate may give its workspace up to another task, if it loses no work by it.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from gitteam.agent.transcript import Transcript, transcript_path
from gitteam.board.graph import stack_parent
from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.gate.base import Lander
from gitteam.git import history, refs, worktrees
from gitteam.paths import TeamPaths
from gitteam.team.state.lost_conversations import describe_loss, lost_at
from gitteam.team.state.run_board import RunBoard
from gitteam.workspace.base import Grants, Lease, Workspace, Workspaces
from gitteam.workspace.files.slot_state import StateCopies
from gitteam.workspace.reading.commit_files import CommitFiles
from gitteam.workspace.recovery import why_work_is_lost

_REPLY_IS_POSTED = (
    "Your last `summary` is posted as your reply to the comments on the pull request, so answer "
    "them all in it. If they call for no change, Submit the work as it is."
)
_WORKTREE_WAS_GIVEN_UP = (
    "Another task used your worktree while you waited. Your files are back, but your background "
    "processes, build output and files in $HOME and $TMPDIR are gone."
)
_TASKS_THAT_ALL_KEEP_A_WORKTREE = 2
"""The pool has a spare worktree ready for the second."""


@dataclass
class TaskWorkspaces:
    paths: TeamPaths
    board: RunBoard
    pool: Workspaces
    lander: Lander
    events: EventLog
    _open: dict[str, Workspace] = field(default_factory=dict)
    _held: set[str] = field(default_factory=set)
    """These tasks have a workspace, are opening one, or have given theirs up."""
    _offered: list[str] = field(default_factory=list)
    _giving_up: asyncio.Lock = field(default_factory=asyncio.Lock)

    def task_ids(self) -> list[str]:
        return list(self._held)

    def offer(self, task_id: str) -> None:
        """Let another task have this one's worktree, until `keep` is called."""
        self._offered.append(task_id)

    async def keep(self, task_id: str) -> Workspace | None:
        """Withdraw any offer of the task's workspace, and return it if the task still has it."""
        async with self._giving_up:
            if task_id in self._offered:
                self._offered.remove(task_id)
            return self._open.get(task_id)

    async def target_files(self) -> CommitFiles:
        """Give the target's files to an agent that has no workspace."""
        return CommitFiles(self.paths.repo, await self.lander.tip())

    async def files_for(self, task: Task | None) -> CommitFiles:
        """Give a teammate that has no workspace its change in the gate, or else the target."""
        if task and task.status == "in_review" and task.submission:
            return CommitFiles(self.paths.repo, task.submission)
        return await self.target_files()

    async def restart_if_work_is_lost(self, task: Task, conversation: str) -> bool:
        """Give the task a new conversation if this one is lost, or files that it wrote are."""
        if await self.keep(task.id):
            return False
        lease = await self._lease(task, Grants())
        loss = await asyncio.to_thread(self._why_work_is_lost, task, conversation, lease)
        if loss:
            self.events.warn(f"{loss} The task starts again in a new conversation.", task.id)
            await self.board.start_afresh(task)
            StateCopies(self.paths).forget(self.paths.task_branch(task.id))
        return bool(loss)

    async def prepare(self, task: Task, grants: Grants) -> tuple[Workspace, str]:
        """Open, merge and set up a task's workspace. The text tells its teammate how that went."""
        remarks = []
        if not await self.keep(task.id):
            if task.id in self._held:
                remarks.append(_WORKTREE_WAS_GIVEN_UP)
            await self._open_for(task, grants)
        workspace = self._open[task.id]
        if task.merge:
            conflicts = await workspace.merge(task.merge)
            merged = "work for its pull request" if task.pull else f"`{self.lander.target}`"
            remarks.append(f"The latest {merged} is merged into your worktree.")
            if conflicts:
                remarks.append(f"Resolve the conflicts in: {', '.join(conflicts)}.")
        if task.pull and task.pull.unanswered:
            remarks.append(_REPLY_IS_POSTED)
        setup = await workspace.prepare()
        if not setup.ok:
            remarks.append(f"Set-up failed. Fix the cause and call Setup.\n{setup.output}")
        return workspace, " ".join(remarks)

    async def close(self, task_id: str) -> None:
        await self.keep(task_id)
        self._held.discard(task_id)
        if workspace := self._open.pop(task_id, None):
            await workspace.close()

    async def clean_up(self, task: Task) -> None:
        """Close a task's workspace, and delete its branch if all that it holds has landed."""
        await self.close(task.id)
        if task.status == "completed" and task.landing and task.submission:
            StateCopies(self.paths).forget(self.paths.task_branch(task.id))
            ref = f"refs/heads/{self.paths.task_branch(task.id)}"
            await asyncio.to_thread(self._delete_unless_checked_out, ref, task.submission)

    async def close_all(self) -> None:
        ids = self.task_ids()
        failures = await asyncio.gather(*map(self.close, ids), return_exceptions=True)
        for task_id, failure in zip(ids, failures, strict=True):
            if failure:
                place = f"its worktree in {self.paths.workspaces}"
                self.events.warn(f"Its work stays in {place}, unsaved: {failure}", task_id)

    async def branch_point(self, task: Task) -> str:
        """Find the commit of the target that a task's work builds on."""
        if task.base:
            return task.base
        if (partner := await self._submitted_partner(task)) and partner.base:
            return partner.base
        if (parent := stack_parent(task, self.board.last_seen.get)) and parent.pull:
            return parent.pull.head
        tip = await self.lander.tip()
        if task.attempt == 0:
            return tip
        # A person may have begun the branch and released the task.
        ref = f"refs/heads/{self.paths.task_branch(task.id)}"
        return await asyncio.to_thread(history.merge_base, self.paths.repo.git, tip, ref) or tip

    async def _open_for(self, task: Task, grants: Grants) -> None:
        self._held.add(task.id)
        try:
            if len(self._held) > _TASKS_THAT_ALL_KEEP_A_WORKTREE:
                await self._free_a_worktree()
            self._open[task.id] = await self.pool.open(await self._lease(task, grants))
        except BaseException:
            self._held.discard(task.id)
            raise

    async def _free_a_worktree(self) -> None:
        async with self._giving_up:
            while self._offered:
                task_id = self._offered.pop(0)
                # A failure is the other task's, which keeps its files and meets it at its turn.
                with suppress(GitteamError):
                    if await self._open[task_id].is_worth_giving_up():
                        await self._open.pop(task_id).close()
                        return

    def _why_work_is_lost(self, task: Task, conversation: str, lease: Lease) -> str:
        transcript, _ = Transcript.read(transcript_path(self.paths.transcripts, conversation))
        loss = why_work_is_lost(
            self.paths,
            lease,
            wrote_files=transcript.wrote_files,
            expected_files=transcript.expected_files,
            submission=task.submission,
        )
        # A task that has had no workspace is spared reading the event log.
        had_workspace = StateCopies(self.paths).read(self.paths.task_branch(task.id))
        if not loss and had_workspace and lost_at(self.paths, conversation):
            return f"{describe_loss(self.paths, conversation)}, but the task's files are kept."
        return loss

    def _delete_unless_checked_out(self, ref: str, commit: str) -> None:
        git = self.paths.repo.git
        if not worktrees.is_checked_out(git, ref):
            refs.delete_ref_if_at(git, ref, commit)

    async def _lease(self, task: Task, grants: Grants) -> Lease:
        base, partner = await self.branch_point(task), await self._submitted_partner(task)
        start = partner.submission if partner and partner.submission else base
        branch = self.paths.task_branch(task.id)
        return Lease(purpose="task", commit=start, base=base, branch=branch, grants=grants)

    async def _submitted_partner(self, task: Task) -> Task | None:
        partner = await self.board.get(task.land_with) if task.land_with else None
        return partner if partner and partner.status == "in_review" else None
