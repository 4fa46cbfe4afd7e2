"""`status` only counts the tasks that finished long ago, and says what it would with all read."""

import pytest

from gitteam.board import old_tasks, taskfile
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.ui.status import status_text
from gitteam.ui.team_status import StatusReader


def status(project, with_old_tasks=False):
    return status_text(StatusReader(project.paths, with_old_tasks=with_old_tasks).read()[0], 0)


@pytest.fixture
def board(project, monkeypatch):
    monkeypatch.setattr(old_tasks, "NEWEST_READ", 15)
    board = Board(project.paths)
    for state in ("completed", "cancelled"):
        board.add(*(Task(id=f"{state}{n}", title="Old", status=state) for n in range(50)))
    board.add(Task(id="open", title="Open"))
    status(project)
    return board


def test_old_tasks_are_counted_and_not_parsed(project, board, monkeypatch):
    parsed, load = [], taskfile.load
    monkeypatch.setattr(taskfile, "load", lambda data: parsed.append(data) or load(data))

    text = status(project)

    assert len(parsed) == 31
    assert "completed49" in text and text.count("38 more") == 2
    assert text == status(project, with_old_tasks=True)


def test_an_old_task_that_changes_or_that_a_new_one_waits_for_is_read(project, board):
    board.add(Task(id="ready", title="A", after=("completed0",)))
    board.add(Task(id="blocked", title="B", after=("cancelled0",)))
    board.apply("cancelled1", "retry", by="user")

    text = status(project)

    assert "after cancelled0 (cancelled)" in text and "Problems" not in text
    assert text == status(project, with_old_tasks=True)


@pytest.mark.parametrize("content", [b"", b'{"version": 1, "completed": 3}', b'{"version": 9}'])
def test_a_damaged_cache_is_made_again(project, board, content):
    cache = project.paths.state / "old-tasks-cache.json"
    whole = cache.read_bytes()
    cache.write_bytes(content)

    assert status(project) == status(project, with_old_tasks=True)
    assert cache.read_bytes() == whole
