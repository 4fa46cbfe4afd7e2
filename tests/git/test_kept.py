"""A git that is kept running gives the answers that a new one would."""

import gc
import os
import subprocess
from dataclasses import replace

import pytest

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.git import diffs, refs
from gitteam.git.command import GitFailed, GitKilled
from gitteam.git.object_reader import known_id


@pytest.fixture
def started(monkeypatch):
    processes, popen = [], subprocess.Popen

    def record(argv, **options):
        process = popen(argv, **options)
        if {"--stdin", "--batch"} & set(argv):
            processes.append(process)
        return process

    monkeypatch.setattr(subprocess, "Popen", record)
    monkeypatch.setattr(refs, "UPDATER_SECONDS", 600)
    return processes


def test_one_process_moves_refs_whatever_others_do_in_between(project, started):
    git, ref, old = project.repo.git, "refs/heads/a/b", project.git("rev-parse", "HEAD")
    refs.move_ref(git, ref, None, old, "test")
    project.commit({"a": "1"})
    new = project.git("rev-parse", "HEAD")
    project.git("gc", "-q")

    refs.move_ref(git, ref, old, new, "test")
    project.git("update-ref", ref, old)
    refs.move_ref(git, ref, old, new, "test")

    assert project.git("rev-parse", ref) == new
    assert len(started) == 1


def test_a_refused_move_says_why_and_the_next_one_works(project):
    git, head = project.repo.git, project.git("rev-parse", "HEAD")

    with pytest.raises(GitFailed, match="already exists"):
        refs.move_ref(git, "refs/heads/main", None, head, "test")
    refs.move_ref(git, "refs/heads/new", None, head, "test")

    assert project.git("rev-parse", "new") == head


def test_an_old_process_is_not_used_so_that_the_log_has_the_right_date(
    project, started, monkeypatch
):
    git, head, now = project.repo.git, project.git("rev-parse", "HEAD"), [0]
    monkeypatch.setattr("time.time", lambda: now[0])
    refs.move_ref(git, "refs/heads/a", None, head, "test")
    now[0] += 601

    refs.move_ref(git, "refs/heads/b", None, head, "test")

    assert [process.poll() is None for process in started] == [False, True]


def test_a_killed_process_is_replaced_and_the_last_ends_with_its_git(project, started):
    git, head = replace(project.repo.git), project.git("rev-parse", "HEAD")
    assert known_id(git, "main") == head
    started[0].kill()
    started[0].wait()

    assert known_id(git, "main") == head
    del git
    gc.collect()

    assert len(started) == 2 and started[1].returncode is not None


def test_a_boards_processes_are_replaced_when_killed_and_end_with_it(project, started):
    board = Board(project.paths)
    board.add(Task(id="a", title="A"))
    for process in started:
        process.kill()
        process.wait()

    assert board.get("a").id == "a" and started[-1].poll() is None
    del board
    gc.collect()

    assert all(process.returncode is not None for process in started)


def test_a_process_that_dies_before_it_answers_is_a_fault(project, tmp_path, monkeypatch):
    git, head = project.repo.git, project.git("rev-parse", "HEAD")
    (tmp_path / "git").write_text("#!/bin/sh\nkill -KILL $$\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    with pytest.raises(GitKilled):
        refs.delete_ref_if_at(git, "refs/heads/main", head)


def test_listings_of_any_size_and_with_any_names_stay_apart(project):
    git, names = project.repo.git, ["a\nb", "c/:d", "é", *(f"many/{n:0100}" for n in range(1000))]
    project.commit(dict.fromkeys(names, "1"))
    project.commit({"last": "1"})

    assert diffs.changed_paths(git, "main~2", "main~1") == sorted(names)
    assert diffs.changed_paths(git, "main", "main") == []
    assert diffs.changed_paths(git, "main~1", "main") == ["last"]
    assert diffs.changed_paths(git, "main~2", "main", ["last", "é"]) == ["last", "é"]


def test_a_lost_folder_is_an_error_and_not_an_empty_listing(project):
    project.commit({"folder/a": "1"})
    tree = project.git("rev-parse", "main:folder")
    (project.repo.common_dir / "objects" / tree[:2] / tree[2:]).unlink()

    with pytest.raises(GitFailed, match="may be damaged"):
        diffs.changed_paths(project.repo.git, "main~1", "main")


def test_attributes_files_are_found_at_any_depth_each_time(project):
    wanted = [".gitattributes", "a/b/.gitattributes"]
    project.commit(dict.fromkeys([*wanted, "a/not.gitattributes", "a/c"], "# none\n"))
    head = project.git("rev-parse", "HEAD")

    for _ in range(2):
        assert diffs.attributes_entries(project.repo.git, head)[1::2] == wanted
