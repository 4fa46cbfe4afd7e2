"""Whenever gitteam merges two trees itself, git's merge is clean and gives the same tree."""

import random
import subprocess

import pytest

from gitteam.git.branch import Branch
from gitteam.git.disjoint_merge import merge_if_disjoint
from gitteam.git.merges import merge_tree
from gitteam.git.refs import tree_of
from tests.support.project import Project


def text(seed):
    return "".join(f"line {number} of {seed}\n" for number in range(20)).encode()


def any_path(chance):
    return "/".join(chance.choices(("a", "a.b", "c", "d", "é"), k=chance.randint(1, 3)))


def with_file(files, path, content):
    """The file takes the place of a folder, or its folders take the place of files."""
    kept = (p for p in files if not (f"{path}/".startswith(f"{p}/") or p.startswith(f"{path}/")))
    return {**{name: files[name] for name in kept}, path: content}


def changed(files, chance):
    """Add, edit, delete, or rename a file or a whole folder."""
    path, new = chance.choice(sorted(files)), any_path(chance)
    match chance.randrange(5):
        case 0:
            return with_file(files, new, text(chance.random()))
        case 1:
            return {**files, path: files[path] + b"more\n"}
        case 2:
            moves = {path: None}
        case 3:
            moves = {path: new}
        case _:
            folder = path.rpartition("/")[0] + "/"
            moves = {p: f"{new}/{p.removeprefix(folder)}" for p in files if p.startswith(folder)}
    result = {name: content for name, content in files.items() if name not in moves}
    for old_name, new_name in moves.items():
        result = with_file(result, new_name, files[old_name]) if new_name else result
    return result


def both_merges(git, base, ours, theirs):
    branch = Branch(git, "refs/heads/unused")
    fork = branch.commit_detached([], base, "Base", "ada")
    sides = []
    for name, files in (("Ours", ours), ("Theirs", theirs)):
        emptied = branch.commit_detached([fork], dict.fromkeys(base), name, "ada")
        sides.append(branch.commit_detached([emptied], files, name, "ada"))
    own = merge_if_disjoint(git, *(tree_of(git, commit) for commit in (fork, *sides)))
    return own, merge_tree(git, *sides)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_random_changes(tmp_path, object_format):
    project, chance = Project(tmp_path / "repo"), random.Random(object_format)
    subprocess.run(
        ["git", "init", "-q", f"--object-format={object_format}", project.root], check=True
    )
    merged = refused = 0
    for _ in range(60):
        base = {}
        for number in range(20):
            base = with_file(base, any_path(chance), text(number))
        own, gits = both_merges(project.repo.git, base, *(changed(base, chance) for _ in "ab"))

        assert own is None or (gits.is_clean and own == gits.tree)
        merged, refused = merged + bool(own), refused + (not gits.is_clean)
    assert merged > 20 and refused > 2


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        pytest.param({"b": "a", "d/x": "x"}, {"c": "a", "d/x": "x"}, id="two renames of a file"),
        pytest.param({"b": "a", "d/x": "x"}, {"d/x": "x"}, id="a rename and a deletion"),
        pytest.param({"a": "a", "e/x": "x"}, {"a": "a", "d/x": "x", "d/y": "y"}, id="moved folder"),
    ],
)
def test_conflicts_between_different_files_are_left_to_git(project, ours, theirs):
    versions = ({"a": "a", "d/x": "x"}, ours, theirs)
    files = ({name: text(seed) for name, seed in each.items()} for each in versions)

    own, gits = both_merges(project.repo.git, *files)

    assert own is None and not gits.is_clean
