"""Acts on what has happened to the pull request of one task."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.gate.landers.forge import ForgeError, PullRequest
from gitteam.gate.landers.task_pull import OTHERS_PUSHED, TaskPullLander
from gitteam.team.lifecycle.pulls import ChangeRequest
from gitteam.team.run.following.feedback import PullFeedback
from gitteam.team.run.gate_jobs import GateJobs
from gitteam.team.state.run_board import RunBoard
from gitteam.team.submissions.delivery import Delivery


@dataclass
class TaskPulls:
    lander: TaskPullLander
    feedback: PullFeedback
    board: RunBoard
    delivery: Delivery
    gate_jobs: GateJobs

    def follows(self, task: Task) -> bool:
        if not (task.pull and task.claimed_by == "run" and task.clone == self.board.clone_id):
            return False
        if task.status == "completed":
            return bool(task.pull.unanswered)
        if task.status == "parked":
            # A revision that was never pushed must not count as merged.
            return task.submission in (None, task.pull.landing.submission)
        return self.gate_jobs.awaits_merge(task)

    async def look_at(self, number: int, tasks: list[Task], tips: Mapping[str, str]) -> None:
        for task in tasks:
            if task.status == "parked":
                await self._complete_if_merged(task)
                continue
            is_pushed = task.pull and task.pull.landing.submission == task.submission
            if is_pushed or task.status == "completed":
                task = await self.feedback.reply(task)
            if task.status == "in_review":
                pull = await asyncio.to_thread(self.lander.forge.get_pull, number)
                if not await self._send_back_if_asked(task, pull, tips):
                    await self._send_to_gate_if_needed(task, pull, tips)

    async def _complete_if_merged(self, task: Task) -> None:
        assert task.pull
        if await asyncio.to_thread(self.lander.is_merged, task.pull):
            pull = replace(task.pull, unanswered=())
            await self.delivery.complete([replace(task, pull=pull)], pull.landing)

    async def _send_back_if_asked(
        self, task: Task, pull: PullRequest, tips: Mapping[str, str]
    ) -> bool:
        assert task.pull and task.submission
        tip = tips.get(pull.branch)
        if pull.state != "open" or not tip:
            return False
        comments, failures = await self.feedback.comments(pull, task.pull.handled), []
        if pull.head == tip and pull.base in tips:  # The host may lag behind a push.
            bases = await asyncio.to_thread(self.lander.bases_of, tip, tips[pull.base])
            failures = await self.feedback.failures(pull, bases, task.pull.handled)
        if not (comments or failures):
            return False
        merge = await asyncio.to_thread(self.lander.others_work, pull.branch, tip, task.submission)
        rest = ChangeRequest(text=OTHERS_PUSHED if merge else "", merge=merge)
        await self.feedback.send_back(task, comments, failures, rest)
        return True

    async def _send_to_gate_if_needed(
        self, task: Task, pull: PullRequest, tips: Mapping[str, str]
    ) -> None:
        """The gate completes a merged task, moves a stacked one and finds out about conflicts."""
        try:
            if not await asyncio.to_thread(self.lander.needs_gate, task, pull, tips):
                return
        except ForgeError:
            raise
        except GitteamError:
            pass  # The gate meets the same problem, and parks the task with it.
        self.gate_jobs.check_again(task)
