import time

import pytest

from gitteam import events as ev
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.team.lifecycle.landing import BranchSubmission, hold, submit_branch
from gitteam.ui.formatting import describe
from gitteam.ui.history import History
from gitteam.ui.log import EventFilter
from gitteam.ui.run_view import RunView
from gitteam.ui.status import status_text
from gitteam.ui.team_status import StatusReader
from tests.support.sample_events import ci_finished, reviewed, started, submitted, write_log
from tests.support.team_state import run_is_live


def status_of(project):
    return status_text(StatusReader(project.paths).read()[0], time.time())


@pytest.mark.parametrize(
    ("queued", "could_batch", "suggests"),
    [("ab", True, True), ("a", True, False), ("ab", False, False)],
)
def test_status_suggests_batches_when_changes_queue(project, queued, could_batch, suggests):
    changes = [event for task in queued for event in (submitted(task), reviewed(task, "SHIP"))]
    train = ev.TrainChanged(task_ids=list(queued), could_batch=could_batch)
    write_log(project.paths.events, started(), *changes, train, ci_finished("ahead", "green"))

    with run_is_live(project.paths):
        assert ("changes wait only for CI. With `ci_batch" in status_of(project)) == suggests
    assert ("waited only for CI. With `ci_batch" in status_of(project)) == suggests


def test_status_gives_the_reason_for_a_hold_after_the_run(project):
    board = Board(project.paths)
    task = submit_branch(board, BranchSubmission(task_id="a", commit="c" * 40, message="Do it"))
    hold(board, task, "main keeps moving.")
    assert "a  held: main keeps moving." in status_of(project)


def test_the_run_of_a_batch_shows_for_each_member_and_marks_none_as_red():
    start = ev.CIStarted(task_id="b", batch=["a", "b"], candidate="c" * 40, log="ci.log")
    red = ci_finished("b", "red", batch=["a", "b"])
    view, history = RunView(), History()

    view.apply(start)
    assert [change.ci for change in view.gate] == ["running", "running"]
    view.apply(red)
    assert [change.ci for change in view.gate] == ["queued", "queued"]
    history.add([start, red])
    assert history.ci_runs(Task(id="a", title="A")) == [red] and EventFilter("A").accepts(red)
    assert describe(red)[0].endswith("for the batch a + b")
