"""Has the lead compare the finished work with the goal, and says when that was not done."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from gitteam.board.task import Task
from gitteam.config import LEAD
from gitteam.model.budget import Budget
from gitteam.paths import TeamPaths
from gitteam.team.members.lead import Lead
from gitteam.team.run.jobs import Jobs
from gitteam.team.state.run_info import RunInfo

MAX_GOAL_CHECKS = 3


@dataclass
class GoalCheck:
    """`earlier` holds the ids of the tasks that were finished when this process began."""

    paths: TeamPaths
    run: RunInfo
    budget: Budget
    lead: Lead
    jobs: Jobs
    _failed: set[str] = field(default_factory=set)
    """The work whose check has failed in this process. Only more work brings another try."""

    def start(self, tasks: Mapping[str, Task], earlier: set[str]) -> bool:
        """Start a check if one is due and can be made, and return whether it has started."""
        work = self._unchecked_work(tasks, earlier)
        if self._failed.issuperset(map(_version, work)):
            return False
        if self.run.checks >= MAX_GOAL_CHECKS or self.budget.exhausted:
            return False
        self.jobs.start("lead", partial(self._check, work), member=LEAD)
        return True

    async def put_off(self, tasks: Mapping[str, Task], earlier: set[str]) -> str:
        """Leave a check that is due to the run's next start, and say why. Else return ""."""
        if not (work := self._unchecked_work(tasks, earlier)):
            return ""
        why = self.budget.exhausted_reason or self.lead.failure
        if self.run.checks >= MAX_GOAL_CHECKS:
            why = f"The lead has checked {MAX_GOAL_CHECKS} times, the cap, and more was done since."
        await asyncio.to_thread(self.run.put_off_check, self.paths, [task.id for task in work])
        lines = ["The result is not checked against the goal; the next `gitteam run` does that."]
        return "\n".join(filter(None, [*lines, why]))

    def _unchecked_work(self, tasks: Mapping[str, Task], earlier: set[str]) -> list[Task]:
        """List the run's tasks, if all tasks are finished and some result has had no check."""
        run = self.run
        if not (run.goal and run.planned) or run.unmet:
            return []
        if not all(task.finished for task in tasks.values()):
            return []
        others = earlier.difference(run.to_check)
        work = [t for t in tasks.values() if t.created >= run.started or t.id not in others]
        # The person's own changes call for no check. After an undo, the lead would redo the work.
        done = [task for task in work if task.status == "completed" and task.claimed_by != "person"]
        results = set(map(_version, done))
        return [] if results.issubset(run.checked) else work

    async def _check(self, work: Sequence[Task]) -> None:
        versions = [_version(task) for task in work]
        self._failed.update(versions)
        if await self.lead.check_result(work):
            await asyncio.to_thread(self.run.record_check, self.paths, versions)
        elif self.run.question or self.budget.exhausted:
            self._failed.clear()  # An answer or a higher budget lets the check go on.


def _version(task: Task) -> str:
    """A report that was sent back and written again needs a new check."""
    return f"{task.id}@{task.attempt}"
