"""Two edits of one large file are merged, in the gate and in a worktree, in little memory."""

import pytest

from gitteam.gate.base import Failed, Landed
from gitteam.git import merges, process
from gitteam.workspace.files.worktree import Worktree

BASE = "".join(f"{number}\n" for number in range(200_000))


def edited(*changes):
    text = BASE
    for number, line in changes:
        text = text.replace(f"\n{number}\n", f"\n{line}\n")
    return text


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    """git's own merge of this file asks for larger blocks than this, and would die."""

    def attempt(git, *arguments):
        return process.attempt(git.with_env(GIT_ALLOC_LIMIT="2m"), *arguments)

    monkeypatch.setattr(merges, "attempt", attempt)


def two_edits(rig, project, their_line):
    project.commit({"big": BASE, "small": "1\n2\n3\n4\n5\n"})
    ours = {"big": edited((7, "a"), (150_000, "a")), "small": "a\n2\n3\n4\n5\n"}
    submission = rig.work("a", ours)
    project.commit({"big": edited((their_line, "b")), "small": "1\n2\n3\n4\nb\n"})
    return submission


async def test_edits_of_different_lines_land(rig, project):
    assert isinstance(await rig.submit(two_edits(rig, project, 100_000)), Landed)
    assert (project.root / "big").read_text() == edited((7, "a"), (100_000, "b"), (150_000, "a"))
    assert (project.root / "small").read_text() == "a\n2\n3\n4\nb\n"
    assert project.git("status", "--porcelain") == ""


async def test_edits_of_the_same_line_go_back_with_markers(rig, project, tmp_path):
    submission = two_edits(rig, project, 7)
    assert "conflicts with main in: big." in (await rig.submit(submission)).text

    (tmp_path / "tree").mkdir()
    worktree = Worktree(project.paths.repo, tmp_path / "tree", tmp_path / "index")
    commit, merged = worktree.merge(submission.commit, rig.tip, "Merge")
    worktree.check_out(commit)

    assert merged.conflicts == worktree.with_conflict_markers(["big", "small"]) == ["big"]
    conflict = f"<<<<<<< yours-0-g{submission.commit}\na\n=======\nb\n>>>>>>> target-0-g{rig.tip}"
    assert (tmp_path / "tree/big").read_text() == edited((7, conflict), (150_000, "a"))


async def test_a_driver_that_fails_is_not_taken_for_a_conflict(rig, project, monkeypatch):
    monkeypatch.setattr(merges.sys, "executable", "false")

    outcome = await rig.submit(two_edits(rig, project, 100_000))

    assert isinstance(outcome, Failed) and "merge driver for large files" in outcome.text
