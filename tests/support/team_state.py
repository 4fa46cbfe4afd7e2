"""Sets up a board and an event log without running a team, and can hold the run's lock."""

from contextlib import contextmanager

from gitteam import events as ev
from gitteam.board.board import Board
from gitteam.board.task import Decision, Task
from gitteam.mailbox.mailbox import Mailbox
from gitteam.team.state.run_info import RunInfo, only_run
from tests.support.sample_events import called, started, submitted, working, write_log


@contextmanager
def run_is_live(paths):
    with only_run(paths):
        RunInfo(id="r1", goal="Add export").begin(paths)
        yield


def claim(board, task_id, owner):
    return board.apply(task_id, "claim", by=owner, owner=owner, claimed_by="run")


def ask(board, task_id, kind, text):
    return board.apply(task_id, "edit", by="test", decision=Decision(kind=kind, text=text))


def busy_team(paths):
    """Add four tasks: csv in progress, since in review, zip parked, and docs blocked."""
    board = Board(paths)
    board.add(
        Task(id="csv", title="Add CSV export", body="Write rows as CSV."),
        Task(id="since", title="Add a --since filter"),
        Task(id="zip", title="Compress the export"),
        Task(id="docs", title="Document both", after=("csv", "zip")),
    )
    claim(board, "csv", "coder-1")
    claim(board, "since", "coder-2")
    board.apply("since", "submit", by="coder-2")
    board.apply("zip", "park", by="test", reason="It used all 5 rounds.")
    for name in "lead", "user", "coder-1", "coder-2":
        Mailbox(paths).join(name)
    write_log(
        paths.events,
        started(),
        working("lead", state="idle"),
        working("coder-1", "csv", conversation="csv-0"),
        working("coder-2", state="idle"),
        called(1.25, task_id="csv", member="coder-1"),
        ev.ToolStarted(member="coder-1", task_id="csv", call_id="1", tool="Bash", detail="pytest"),
        submitted("since"),
        ev.CIStarted(task_id="since", candidate="c" * 40, log="ci.log"),
    )
    return board
