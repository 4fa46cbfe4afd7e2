"""Changes that follow each other in the train and share one CI run. Often it is only one."""

import asyncio
from dataclasses import dataclass, replace

from gitteam.board.task import Landing
from gitteam.gate.candidate import Candidate
from gitteam.gate.ci import CI, CIRun
from gitteam.gate.train.entry import TrainEntry
from gitteam.waiting import mark_error_as_seen


@dataclass(frozen=True)
class Batch:
    members: list[TrainEntry]

    @property
    def last(self) -> TrainEntry:
        """This member has the CI run, since its candidate holds the changes of all."""
        return self.members[-1]

    @property
    def is_running(self) -> bool:
        return self.last.ci_task is not None and not self.last.ci_task.done()

    def start_ci(self, ci: CI) -> asyncio.Task[CIRun] | None:
        """Return None if a member has left the train since it was built."""
        candidates = [m.candidate for m in self.members if isinstance(m.candidate, Candidate)]
        if len(candidates) < len(self.members):
            return None
        first = candidates[0]
        whole = replace(candidates[-1], parent=first.parent, parent_tree=first.parent_tree)
        task_ids = [member.task_id for member in self.members]
        task = asyncio.create_task(ci.run_candidate(whole, *task_ids))
        task.add_done_callback(mark_error_as_seen)
        self.last.ci_task, self.last.ci_started = task, task.get_loop().time()
        self.last.shares_ci = len(self.members) > 1
        return task

    def proofs(self, target: str) -> list[Landing]:
        """Return a proof for each member, or none unless all of them may land."""
        proofs = [member.proof(target, self.last) for member in self.members]
        return [proof for proof in proofs if proof] if all(proofs) else []
