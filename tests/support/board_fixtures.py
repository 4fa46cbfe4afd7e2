"""A board, and a way to change its branch behind its back."""

import git
import pytest

from gitteam.board.board import Board
from tests.support.project import Project


@pytest.fixture
def board(project):
    return Board(project.paths)


@pytest.fixture
def commit_by_hand(tmp_path):
    """Commits files to a project's board branch with plain git. None deletes a file."""

    def commit(project, files):
        commands = git.Git(project.root)
        commands.update_environment(GIT_INDEX_FILE=str(tmp_path / "by-hand.index"))
        ref, content = project.paths.board_ref, tmp_path / "by-hand.blob"
        commands.read_tree(ref)
        for path, data in files.items():
            if data is None:
                commands.update_index("--force-remove", path)
            else:
                content.write_bytes(data)
                blob = commands.hash_object("-w", "--no-filters", content)
                commands.update_index("--add", "--cacheinfo", "100644", blob, path)
        commands.update_ref(ref, commands.commit_tree(commands.write_tree(), "-p", ref))

    return commit


@pytest.fixture
def origin(project, tmp_path):
    """A bare repository, as `project`'s origin."""
    bare = Project(tmp_path / "origin.git")
    git.Repo.clone_from(project.root, bare.root, bare=True)
    git.Repo(project.root).create_remote("origin", str(bare.root))
    return bare


@pytest.fixture
def clone(project, tmp_path):
    """Makes another clone of `project`'s origin."""

    def make(name="other"):
        git.Repo.clone_from(project.git("remote", "get-url", "origin"), tmp_path / name)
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
