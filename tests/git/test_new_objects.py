"""The objects that gitteam writes itself are those that git would have written."""

import os
import random
import stat
import subprocess

import pytest

from gitteam.git.branch import Branch
from gitteam.git.refs import tree_of
from tests.support.branch_commits import commit_on
from tests.support.project import Project

REF = "refs/heads/board"
# A folder sorts between the first two of these and the others.
NAMES = ("a-b", "a.b", "a", "a0", "é", 'q"\n')


def repository(tmp_path, *options):
    project = Project(tmp_path / "repo")
    subprocess.run(["git", "init", "-q", *options, project.root], check=True)
    return project


def tree_by_git(project, files):
    project.git("read-tree", "--empty")
    project.git("clean", "-fdq")
    project.write({path: content.decode() for path, content in files.items()})
    project.git("add", "-A")
    return project.git("write-tree")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_random_changes_give_the_tree_that_git_gives(tmp_path, object_format):
    project = repository(tmp_path, f"--object-format={object_format}")
    branch, chance = Branch(project.repo.git, REF), random.Random(1)
    files = {}
    for _ in range(8):
        wanted = {}
        for _ in range(chance.randrange(6)):
            path = "/".join(chance.choices(NAMES, k=chance.randint(1, 3)))
            if not any(f"{path}/".startswith(f"{p}/") or p.startswith(f"{path}/") for p in wanted):
                wanted[path] = b"x" * chance.randrange(3000)
        tip = commit_on(branch, {**dict.fromkeys(files), **wanted})
        files = wanted

        assert branch.changes(None, tip) == files
        assert tree_of(project.repo.git, tip) == tree_by_git(project, files)
    project.git("fsck", "--strict")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_many_objects_become_one_pack(tmp_path, object_format):
    project = repository(tmp_path, f"--object-format={object_format}")
    branch = Branch(project.repo.git, REF)
    files = {f"tasks/{number}": b"x" * number**2 for number in range(150)}

    tip = commit_on(branch, files)

    assert branch.changes(None, tip) == files
    assert "count: 0\nsize: 0\nin-pack: 153" in project.git("count-objects", "-v")
    project.git("fsck", "--strict")


def test_in_a_shared_repository_the_group_can_read_and_add_objects(tmp_path):
    project = repository(tmp_path, "--shared=0660")

    tip = commit_on(Branch(project.repo.git, REF), {"a": b"1"})

    file = project.repo.common_dir / "objects" / tip[:2] / tip[2:]
    assert stat.S_IMODE(file.stat().st_mode) == 0o440
    assert stat.S_IMODE(file.parent.stat().st_mode) == 0o2770


def test_a_corrupt_object_is_replaced_when_it_is_written_again(tmp_path):
    project = repository(tmp_path)
    branch = Branch(project.repo.git, REF)
    first = commit_on(branch, {"a": b"1"})
    blob = project.git("rev-parse", f"{first}:a")
    file = project.repo.common_dir / "objects" / blob[:2] / blob[2:]
    file.unlink()
    file.touch()

    assert branch.read(commit_on(branch, {"b": b"1"}), "b") == b"1"


def test_a_folder_that_git_gc_removes_at_the_wrong_moment_is_made_again(tmp_path, monkeypatch):
    project, mkdir, lost = repository(tmp_path), os.mkdir, []

    def lose_the_first(folder):
        mkdir(folder)
        if not lost:
            lost.append(folder)
            os.rmdir(folder)

    monkeypatch.setattr(os, "mkdir", lose_the_first)
    branch = Branch(project.repo.git, REF)

    assert branch.read(commit_on(branch, {"a": b"1"}), "a") == b"1"
    assert lost
