"""Acts on what has happened to the team's pull request, whose tasks are already completed."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from gitteam.board.task import Task
from gitteam.events import EventLog, Notice
from gitteam.gate.landers.forge import PullCheck, PullComment, PullRequest
from gitteam.gate.landers.team_pull import TeamPullLander
from gitteam.team.lifecycle.pulls import ChangeRequest
from gitteam.team.run.following.feedback import PullFeedback
from gitteam.team.run.jobs import Jobs
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_workspaces import TaskWorkspaces


@dataclass
class TeamPulls:
    lander: TeamPullLander
    feedback: PullFeedback
    board: RunBoard
    workspaces: TaskWorkspaces
    jobs: Jobs
    events: EventLog

    def follows(self, task: Task) -> bool:
        if not (task.pull and task.clone == self.board.clone_id):
            return False
        if task.status == "completed":
            return task.pull.state == "open" or bool(task.pull.unanswered)
        return task.status == "parked" and not task.submission

    async def look_at(self, number: int, tasks: list[Task], tips: Mapping[str, str]) -> None:
        tasks = [await self.feedback.reply(t) if t.status == "completed" else t for t in tasks]
        pull = await asyncio.to_thread(self.lander.forge.get_pull, number)
        if pull.state == "open":
            if pull.head == tips.get(pull.branch):  # The host may lag behind a push.
                await self._pass_on(pull, tasks, tips[self.lander.target])
        elif pull.state == "closed" and pull.branch in tips:
            self.feedback.warn_once(str(self.lander.closed_error(pull)))
        else:
            await self._record_end(pull, tasks)

    async def _record_end(self, pull: PullRequest, tasks: list[Task]) -> None:
        for task in tasks:
            if task.pull and task.status == "parked" and pull.state == "merged":
                task = await self.board.update_pull(task, state="merged", unanswered=())
                assert task.pull
                await self.board.complete(task, task.pull.landing)
            elif task.pull and task.pull.state != pull.state:
                await self.board.update_pull(task, state=pull.state)
                self.events.emit(Notice(task_id=task.id, text=f"{pull.url} is {pull.state}."))

    async def _pass_on(self, pull: PullRequest, ours: list[Task], target: str) -> None:
        """Give each comment, failed check and conflict to the task that it concerns."""
        tasks = (await self.board.tasks()).values()
        members = [task for task in tasks if task.pull and task.pull.number == pull.number]
        # A task takes its keys along when its revision goes into a later pull request.
        handled = {key for task in tasks if task.pull for key in task.pull.handled}
        comments = await self.feedback.comments(pull, handled)
        bases = await asyncio.to_thread(self.lander.bases_of, pull.head, target)
        failures = await self.feedback.failures(pull, bases, handled)
        conflicts = False
        if all(task.finished for task in members):  # Otherwise one may be resolving it.
            conflicts = await asyncio.to_thread(self.lander.conflicts, pull.head, target)
        if not (comments or failures or conflicts):
            return
        ids = {t.id for t in members if t.claimed_by == "run" and t.status != "cancelled"}
        commits = await asyncio.to_thread(self.lander.commits_in, pull.head, target)
        newest = next((task_id for task_id in commits.values() if task_id in ids), "")
        owners: dict[PullComment | PullCheck, str] = {}
        subjects: list[PullComment | PullCheck] = [*comments, *failures]
        for subject in subjects:
            cause = await asyncio.to_thread(self._commit_behind, subject, list(commits))
            owners[subject] = commits[cause] if commits.get(cause) in ids else newest
        for task in filter(self._is_at_rest, ours):
            its_comments = [each for each in comments if owners[each] == task.id]
            its_failures = [each for each in failures if owners[each] == task.id]
            merge = target if conflicts and task.id == newest else None
            if its_comments or its_failures or merge:
                text = f"The pull request conflicts with {self.lander.target}." if merge else ""
                start = await asyncio.to_thread(self.lander.restart_work, task, pull.head)
                rest = ChangeRequest(text=text, merge=merge, start=start)
                await self.feedback.send_back(task, its_comments, its_failures, rest)

    def _commit_behind(self, subject: PullComment | PullCheck, commits: list[str]) -> str:
        if isinstance(subject, PullCheck):
            return self.feedback.follower.first_to_fail(subject, commits)
        return self.lander.last_to_change(subject.path, commits)

    def _is_at_rest(self, task: Task) -> bool:
        is_in_use = task.id in self.workspaces.task_ids() or self.jobs.find(task.id)
        return task.status == "completed" and not is_in_use
