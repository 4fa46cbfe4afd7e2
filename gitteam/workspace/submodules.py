"""Submodules as plain files, taken from the user's own clones of them. Nothing is fetched."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from gitteam.git import Repo
from gitteam.workspace.worktree import Worktree


def fill_submodules(worktree: Worktree) -> None:
    indexes = _indexes(worktree)
    gone = {unquote(each.name) for each in indexes.glob("*")}
    for name, commit in _links(worktree):
        module = _module(worktree, name)
        if module and module.repo.git.commit_of(commit) and worktree.files.is_folder(name):
            module.index.parent.mkdir(parents=True, exist_ok=True)
            module.clean(keep=())
            module.check_out(commit)
            fill_submodules(module)
            gone.discard(name)
    for name in gone:
        # git leaves the files of a submodule that a commit no longer has.
        for stale in _listed(worktree, name):
            worktree.files.remove(f"{name}/{stale}")
        shutil.rmtree(indexes / quote(name, safe=""))


def filled_submodules(worktree: Worktree, prefix: str = "") -> Iterator[tuple[str, Worktree]]:
    for name in sorted(unquote(each.name) for each in _indexes(worktree).glob("*")):
        if worktree.files.is_folder(name) and (module := _module(worktree, name)):
            yield prefix + name, module
            yield from filled_submodules(module, f"{prefix}{name}/")


def _links(worktree: Worktree) -> Iterator[tuple[str, str]]:
    if worktree.files.status(".gitmodules"):
        for entry in worktree.names("--stage"):
            if entry.startswith("160000 "):
                yield entry.partition("\t")[2], entry.split()[1]


def _indexes(worktree: Worktree) -> Path:
    return worktree.index.with_name("modules")


def _index(worktree: Worktree, name: str) -> Path:
    return _indexes(worktree) / quote(name, safe="") / "index"


def _module(worktree: Worktree, name: str) -> Worktree | None:
    theirs = worktree.repo.root / name
    if not (theirs / ".git").exists():
        return None
    return Worktree(Repo.discover(theirs), worktree.folder / name, _index(worktree, name))


def _listed(worktree: Worktree, name: str) -> set[str]:
    old = Worktree(worktree.repo, worktree.folder, _index(worktree, name)).names()
    now = {each.removeprefix(f"{name}/") for each in worktree.names("--", f":(literal){name}")}
    return set(old) - now
