"""Submodules as plain files, taken from the user's own clones of them. Nothing is fetched."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from gitteam.git.index import clean, submodule_commits
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.workspace.files.worktree import Worktree


def check_out_with_submodules(worktree: Worktree, commit: str, untouched_at: str = "") -> None:
    if untouched_at:
        worktree.move_untouched(untouched_at, commit)
    else:
        worktree.check_out(commit)
    available = {
        name: (module, wanted)
        for name, wanted in _links(worktree).items()
        if (module := _module(worktree, name)) and commit_of(module.repo.git, wanted)
    }
    # git leaves the files of a submodule that a commit no longer has.
    for name in _filled(worktree) - available.keys():
        worktree.files.remove(name)
        worktree.check_out(commit)
        shutil.rmtree(_index(worktree, name).parent)
    for name, (module, wanted) in available.items():
        worktree.files.make_folder(name)
        module.index.parent.mkdir(parents=True, exist_ok=True)
        clean(module.timed_git)
        check_out_with_submodules(module, wanted)


def filled_submodules(worktree: Worktree, prefix: str = "") -> Iterator[tuple[str, Worktree]]:
    for name in sorted(_filled(worktree)):
        if worktree.files.is_folder(name) and (module := _module(worktree, name)):
            yield prefix + name, module
            yield from filled_submodules(module, f"{prefix}{name}/")


def _links(worktree: Worktree) -> dict[str, str]:
    return submodule_commits(worktree.timed_git) if worktree.files.status(".gitmodules") else {}


def _filled(worktree: Worktree) -> set[str]:
    return {unquote(each.name) for each in worktree.index.parent.glob("modules/*")}


def _index(worktree: Worktree, name: str) -> Path:
    return worktree.index.parent / "modules" / quote(name, safe="") / "index"


def _module(worktree: Worktree, name: str) -> Worktree | None:
    theirs = worktree.repo.root / name
    if not (theirs / ".git").exists():
        return None
    return Worktree(Repo.discover(theirs), worktree.folder / name, _index(worktree, name))
