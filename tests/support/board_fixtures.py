"""A board, and a way to change its branch behind its back."""

import pytest

from gitteam.board.board import Board
from gitteam.git.command import Git
from tests.support.project import Project


@pytest.fixture
def board(project):
    return Board(project.paths)


@pytest.fixture
def commit_by_hand(tmp_path):
    """Commits files to a project's board branch with plain git. None deletes a file."""

    def commit(project, files):
        git = Git(project.root).with_env(GIT_INDEX_FILE=str(tmp_path / "by-hand.index"))
        ref = project.paths.board_ref
        git.run("read-tree", ref)
        for path, data in files.items():
            if data is None:
                git.run("update-index", "--force-remove", path)
            else:
                blob = git.run("hash-object", "-w", "--stdin", stdin=data)
                git.run("update-index", "--add", "--cacheinfo", "100644", blob, path)
        git.run("update-ref", ref, git.run("commit-tree", git.run("write-tree"), "-p", ref))

    return commit


@pytest.fixture
def origin(project, tmp_path):
    """A bare repository, as `project`'s origin."""
    bare = Project(tmp_path / "origin.git")
    project.git("clone", "-q", "--bare", ".", str(bare.root))
    project.git("remote", "add", "origin", str(bare.root))
    return bare


@pytest.fixture
def clone(project, tmp_path):
    """Makes another clone of `project`'s origin."""

    def make(name="other"):
        project.git("clone", "-q", project.git("remote", "get-url", "origin"), str(tmp_path / name))
        return Project(tmp_path / name)

    return make


@pytest.fixture
def git_hook():
    def install(git_dir, name, script):
        hook = git_dir / "hooks" / name
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
        return hook

    return install
