"""What a workspace gets beside the files of its commit. Calls block."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gitteam.workspace.access import Access
from gitteam.workspace.commit_hooks import place_in_tree
from gitteam.workspace.tree import Tree
from gitteam.workspace.worktree import Worktree


def copy_granted_files(access: Access, worktree: Worktree) -> None:
    """The config's `copy`, and hooks that a tool such as husky generated in the checkout."""
    repo, hooks = access.host.paths.repo, access.host.commit_hooks
    found = [path for each in access.host.config.copy for path in repo.root.glob(each.strip("/"))]
    if hooks and access.lease.branch and place_in_tree(repo, hooks):
        found.append(hooks)
    files = {
        str(file.relative_to(repo.root)): file
        for path in found
        for file in (path, *path.rglob("*"))
        if file.is_file() and not {"..", ".git"} & set(file.relative_to(repo.root).parts)
    }
    names = sorted(files.keys() - worktree.names()) if files else []
    leave_out(access, names)
    for name in names:
        worktree.files.replace(name, files[name].read_bytes(), files[name].stat().st_mode & 0o777)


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
        home.replace(name, data)
    for name, source in links.items():
        home.link(name, source)


@contextmanager
def setup_credentials(access: Access) -> Iterator[None]:
    """The links lead nowhere in any sandbox but set-up's."""
    home, links = Tree(access.slot.home, access.home), access.home_links(setup=True)
    access.slot.update(home_links=[*access.slot.state.home_links, *links])
    for name, source in links.items():
        home.link(name, source)
    try:
        yield
    finally:
        if links:
            furnish_home(access)


def leave_out(access: Access, names: list[str]) -> None:
    access.slot.update(left_out=sorted({*access.slot.state.left_out, *names}))
