"""Teammates are warned of tasks that change the same files, however large the team is."""

import asyncio
from collections import defaultdict

import pytest

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.team.members.overlaps import MOST_WARNINGS_PER_TASK, Overlaps
from gitteam.team.state.run_board import RunBoard


class RecordedMail:
    def __init__(self):
        self.texts = defaultdict(list)

    async def send_about(self, task, sender, recipient, text, kind):
        self.texts[task.id].append(text)


def team_of(project, size):
    board, mail = Board(project.paths), RecordedMail()
    ids = [f"t{number}" for number in range(size)]
    board.add(*(Task(id=name, title=name) for name in ids))
    board.apply_all(ids, "claim", by="test", owner="coder-1", claimed_by="run")
    return ids, Overlaps(RunBoard(board, asyncio.Event()), mail), mail.texts


@pytest.mark.parametrize("size", [4, 60])
async def test_each_writer_of_one_file_gets_one_or_two_short_warnings(project, size):
    ids, overlaps, texts = team_of(project, size)
    for name in ids * 2:
        overlaps.record_writes(name, ["NEWS.md"])
        await overlaps.send_warnings()
    assert {len(texts[name]) for name in ids} == {1, 2}
    assert texts["t0"][0].startswith("Task t1 (coder-1) also changes NEWS.md.")
    assert max(len(text) for name in ids for text in texts[name]) < 300


async def test_each_new_shared_file_is_warned_of_up_to_a_cap(project):
    (hub, *others), overlaps, texts = team_of(project, 20)
    for name in others:
        overlaps.record_writes(hub, [f"{name}.py"])
        overlaps.record_writes(name, [f"{name}.py"])
        await overlaps.send_warnings()
    assert len(texts[hub]) == MOST_WARNINGS_PER_TASK
    assert [len(texts[name]) for name in others] == [1] * len(others)
