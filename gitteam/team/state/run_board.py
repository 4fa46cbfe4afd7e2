"""The board as a run uses it. Every call goes to a thread, so the event loop never waits."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from gitteam.board.board import Board
from gitteam.board.graph import predecessors
from gitteam.board.remarks import NOTES_LIST, Remark, link_to, run_list
from gitteam.board.task import Task
from gitteam.team.lifecycle import claims, conditions, decisions, landing, pulls, schedule, turns
from gitteam.team.lifecycle import tasks as task_list

_P = ParamSpec("_P")
_T = TypeVar("_T")
_MOST_PREDECESSORS = 20


def _in_thread(
    operation: Callable[Concatenate[Board, _P], _T], *, wakes: bool = True
) -> Callable[Concatenate["RunBoard", _P], Coroutine[Any, Any, _T]]:
    """Turn a blocking function of a Board into an async method that then wakes the run."""

    async def method(self: "RunBoard", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        result = await asyncio.to_thread(operation, self._board, *args, **kwargs)
        if wakes:
            self._wake.set()
        return result

    return method


class RunBoard:
    def __init__(self, board: Board, wake: asyncio.Event, run_id: str = "") -> None:
        """`wake` is set whenever the run should look at the board and the mail again."""
        self._board = board
        self._wake = wake
        self.clone_id = board.clone_id
        self.repo = board.paths.repo
        self.run_id = run_id
        self.new_id = board.new_id
        self.last_seen: dict[str, Task] = {}
        self.problems: list[str] = []

    async def refresh(self) -> dict[str, Task]:
        """Read the tasks into `last_seen`, and what is wrong with the board into `problems`."""
        board = self._board
        self.last_seen, self.problems = await asyncio.to_thread(
            lambda: (board.tasks(), board.problems)
        )
        return self.last_seen

    def is_ours(self, task: Task) -> bool:
        return schedule.is_ours(task, self.clone_id)

    async def remarks_for(self, task_ids: Sequence[str]) -> list[Remark]:
        """Return what the person has said that bears on these tasks, which this run works on."""
        return await asyncio.to_thread(lambda: self._remarks_for(task_ids, self._board.tasks()))

    async def with_remarks(self, task_id: str) -> tuple[Task, list[Remark]]:
        """Return a task as it is now, and its `remarks_for`."""

        def read() -> tuple[Task, list[Remark]]:
            tasks = self._board.tasks()
            task = tasks.get(task_id) or self._board.get(task_id)
            return task, self._remarks_for([task_id], tasks)

        return await asyncio.to_thread(read)

    def _remarks_for(self, task_ids: Sequence[str], tasks: Mapping[str, Task]) -> list[Remark]:
        board, to_the_run = self._board, run_list(self.run_id)
        if board.remarks(to_the_run):
            for task_id in task_ids:  # So that it still holds for them in a later run.
                board.add_remarks(task_id, link_to(to_the_run))
        earlier = predecessors(task_ids, tasks, _MOST_PREDECESSORS)
        return board.remarks(*task_ids, NOTES_LIST, related=earlier)

    remarks = _in_thread(Board.remarks, wakes=False)
    add_remarks = _in_thread(Board.add_remarks, wakes=False)
    tasks = _in_thread(Board.tasks, wakes=False)
    get = _in_thread(Board.get, wakes=False)
    notes = _in_thread(Board.notes, wakes=False)
    write_note = _in_thread(Board.write_note, wakes=False)

    add_tasks = _in_thread(task_list.add)
    edit = _in_thread(task_list.edit)
    cancel = _in_thread(task_list.cancel)
    cancel_ruled_out = _in_thread(conditions.cancel_ruled_out)
    retry = _in_thread(task_list.retry)
    approve_plan = _in_thread(decisions.approve_plan)
    reject_plan = _in_thread(decisions.reject_plan)
    decide = _in_thread(decisions.decide)
    claim = _in_thread(claims.claim)
    change_owner = _in_thread(claims.change_owner)
    release = _in_thread(claims.release)
    park = _in_thread(claims.park)
    submit = _in_thread(turns.submit)
    resubmit = _in_thread(turns.resubmit)
    remind = _in_thread(turns.remind)
    start_afresh = _in_thread(turns.start_afresh)
    report = _in_thread(turns.report)
    reopen_report = _in_thread(turns.reopen_report)
    wait_for_children = _in_thread(turns.wait_for_children)
    ask = _in_thread(turns.ask)
    hand_off = _in_thread(turns.hand_off)
    submit_branch = _in_thread(landing.submit_branch)
    reject_branch = _in_thread(landing.reject_branch)
    record_proof = _in_thread(landing.record_proof)
    hold = _in_thread(landing.hold)
    hold_for_approval = _in_thread(landing.hold_for_approval)
    send_back = _in_thread(landing.send_back)
    recall = _in_thread(landing.recall)
    complete = _in_thread(landing.complete)
    record_push = _in_thread(pulls.record_push)
    complete_in_pull = _in_thread(pulls.complete_in_pull)
    update_pull = _in_thread(pulls.update_pull)
    request_changes = _in_thread(pulls.request_changes)
