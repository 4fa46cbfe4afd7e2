"""What a workspace gets beside the files of its commit. Calls block."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gitteam.git.index import tracked_files, untracked_files
from gitteam.workspace.environment.access import Access
from gitteam.workspace.files.commit_hooks import place_in_tree
from gitteam.workspace.files.tree import Tree
from gitteam.workspace.files.worktree import Worktree


def copy_granted_files(access: Access, worktree: Worktree) -> None:
    """The config's `copy`, and hooks that a tool such as husky generated in the checkout."""
    repo, hooks = access.host.paths.repo, access.host.commit_hooks
    found = [path for each in access.host.config.copy for path in repo.root.glob(each.strip("/"))]
    if hooks and access.lease.branch and place_in_tree(repo, hooks):
        found.append(hooks)
    if not found:
        return
    untracked = untracked_files(repo.git, map(str, found), with_ignored=True, whole_folders=True)
    names = [
        each.rstrip("/") for each in untracked if not tracked_files(worktree.timed_git, [each])
    ]
    leave_out(access, names)
    for name in names:
        source = repo.root / name
        if source.is_dir():
            worktree.files.remove(name)
            worktree.files.make_folder(name)
            shutil.copytree(source, worktree.folder / name, symlinks=True, dirs_exist_ok=True)
        elif source.is_file():
            worktree.files.replace(name, source.read_bytes(), source.stat().st_mode & 0o777)


def make_places(access: Access, borrowed: Mapping[str, Path]) -> None:
    """Mount points, or links where there are no mounts. No link of an agent's is left in place."""
    leave_out(access, list(borrowed))
    files = Tree(access.slot.tree, access.root)
    for name, source in borrowed.items():
        if not access.host.kind.mounts:
            files.link(name, source)
        elif source.is_dir():
            files.remove(name)
            files.make_folder(name)
        else:
            files.replace(name, b"")


def furnish_home(access: Access) -> None:
    slot, links = access.slot, access.home_links()
    home = Tree(slot.home, access.home)
    for name in slot.state.home_links:
        home.remove(name)
    slot.update(home_links=list(links))
    for name, data in access.host.registries.home_files.items():
        _clear_the_way(home, name)
        home.replace(name, data)
    _link(home, links)


@contextmanager
def setup_credentials(access: Access) -> Iterator[None]:
    """The links lead nowhere in any sandbox but set-up's."""
    home, links = Tree(access.slot.home, access.home), access.home_links(setup=True)
    access.slot.update(home_links=[*access.slot.state.home_links, *links])
    _link(home, links)
    try:
        yield
    finally:
        if links:
            furnish_home(access)


def _link(home: Tree, links: Mapping[str, Path]) -> None:
    for name, source in links.items():
        _clear_the_way(home, name)
        home.link(name, source)


def _clear_the_way(home: Tree, name: str) -> None:
    for folder in map(str, Path(name).parents[:-1]):
        if not home.is_folder(folder):
            home.remove(folder)


def leave_out(access: Access, names: list[str]) -> None:
    access.slot.update(left_out=sorted({*access.slot.state.left_out, *names}))
