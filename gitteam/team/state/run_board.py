"""The board as a run uses it. Every call goes to a thread, so the event loop never waits."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import nullcontext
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
    operation: Callable[Concatenate[Board, _P], _T],
) -> Callable[Concatenate["RunBoard", _P], Coroutine[Any, Any, _T]]:
    """Turn a blocking function of a Board into an async method."""

    async def method(self: "RunBoard", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await asyncio.to_thread(operation, self._board, *args, **kwargs)

    return method


def _writing(
    operation: Callable[Concatenate[Board, _P], _T], *, wakes: bool = True, queues: bool = True
) -> Callable[Concatenate["RunBoard", _P], Coroutine[Any, Any, _T]]:
    """Do the same for a function that changes the board. The method then wakes the run."""

    async def method(self: "RunBoard", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        async with self._writers if queues else nullcontext():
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
        self._writers = asyncio.Lock()
        """Writers wait here, since each would occupy a thread to wait for the board's lock."""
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

    remarks = _in_thread(Board.remarks)
    tasks = _in_thread(Board.tasks)
    get = _in_thread(Board.get)
    notes = _in_thread(Board.notes)
    add_remarks = _in_thread(Board.add_remarks)  # It seldom has anything new to write.

    write_note = _writing(Board.write_note, wakes=False)
    add_tasks = _writing(task_list.add)
    edit = _writing(task_list.edit)
    cancel = _writing(task_list.cancel)
    cancel_ruled_out = _writing(conditions.cancel_ruled_out)
    retry = _writing(task_list.retry)
    approve_plan = _writing(decisions.approve_plan)
    reject_plan = _writing(decisions.reject_plan)
    decide = _writing(decisions.decide)
    claim = _writing(claims.claim, queues=False)  # A teammate is idle until this is done.
    change_owner = _writing(claims.change_owner)
    release = _writing(claims.release)
    park = _writing(claims.park)
    submit = _writing(turns.submit)
    resubmit = _writing(turns.resubmit)
    remind = _writing(turns.remind)
    start_afresh = _writing(turns.start_afresh)
    report = _writing(turns.report)
    reopen_report = _writing(turns.reopen_report)
    wait_for_children = _writing(turns.wait_for_children)
    ask = _writing(turns.ask)
    hand_off = _writing(turns.hand_off)
    submit_branch = _writing(landing.submit_branch)
    reject_branch = _writing(landing.reject_branch)
    record_proof = _writing(landing.record_proof, wakes=False)
    hold = _writing(landing.hold)
    hold_for_approval = _writing(landing.hold_for_approval)
    send_back = _writing(landing.send_back)
    recall = _writing(landing.recall)
    complete = _writing(landing.complete)
    record_push = _writing(pulls.record_push)
    complete_in_pull = _writing(pulls.complete_in_pull)
    update_pull = _writing(pulls.update_pull)
    request_changes = _writing(pulls.request_changes)
