"""A git that the machine stopped has given no answer, so it is never read as "no"."""

import os

import pytest

from gitteam.errors import machine_fault_behind
from gitteam.git import history, refs
from gitteam.git.command import GitError, GitFailed

QUESTIONS = [
    lambda git: refs.commit_of(git, "main"),
    lambda git: history.is_ancestor(git, "main", "main"),
]


@pytest.mark.parametrize("ask", QUESTIONS)
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("kill -KILL $$", "killed by signal"),
        ("echo 'fatal: cannot open HEAD: Too many open files' >&2; exit 128", "open files"),
    ],
)
def test_a_fault_is_raised(project, tmp_path, monkeypatch, ask, script, cause):
    git, fake = project.repo.git, tmp_path / "git"
    fake.write_text(f"#!/bin/sh\n{script}\n")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    with pytest.raises(GitError, match=cause) as raised:
        ask(git)

    assert machine_fault_behind(raised.value)


def test_a_stale_lock_is_a_fault_of_the_machine_and_a_wrong_name_is_not(project):
    git, head = project.repo.git, project.git("rev-parse", "HEAD")
    (project.root / ".git/refs/heads/new.lock").touch()

    with pytest.raises(GitFailed) as locked:
        refs.move_ref(git, "refs/heads/new", None, head, "test")
    with pytest.raises(GitFailed) as unknown:
        refs.rev_parse(git, "no-such-name")

    assert machine_fault_behind(locked.value)
    assert not machine_fault_behind(unknown.value)
