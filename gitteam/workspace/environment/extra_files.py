"""Writes the files that no commit holds: copies, mount points and the home. All calls block."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.index import tracked_files, untracked_files
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.host import Host
from gitteam.workspace.environment.registries import CERTIFICATES_FILE
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.tree import Tree


def copy_granted_files(host: Host, slot: Slot, worktree_git: Git) -> None:
    """Copy the config's `copy` files."""
    repo = host.repo
    found = host.config.paths_to_copy(repo.root)
    if not found:
        return
    untracked = untracked_files(repo.git, map(str, found), with_ignored=True, whole_folders=True)
    names = [each.rstrip("/") for each in untracked if not tracked_files(worktree_git, [each])]
    slot.exclude(names)
    for name in names:
        source = repo.root / name
        if source.is_dir():
            slot.files.remove(name)
            slot.files.make_folder(name)
            shutil.copytree(source, slot.tree / name, symlinks=True, dirs_exist_ok=True)
        elif source.is_file():
            slot.files.replace(name, source.read_bytes(), source.stat().st_mode & 0o777)


def make_mount_points(host: Host, slot: Slot, sources: Mapping[str, Path]) -> None:
    """Replace what an agent left at each path with a mount point or, without mounts, a link."""
    slot.exclude(sources)
    for name, source in sources.items():
        if not host.kind.can_mount:
            slot.files.link(name, source)
        elif source.is_dir():
            slot.files.remove(name)
            slot.files.make_folder(name)
        else:
            slot.files.replace(name, b"")


def fill_home(host: Host, slot: Slot, access: Access) -> None:
    """Write the registry settings to the private home, and link the granted files there."""
    home, links = Tree(slot.home), access.home_links()
    for name in slot.state.home_links:
        home.remove(name)
    slot.update(home_links=[*links, *access.home_files])
    for name, data in host.registries.home_files.items():
        _remove_non_folders_above(home, name)
        home.replace(name, data)
    _make_links(home, links)
    # What an earlier task left here would be taken for a refreshed sign-in.
    for name in access.home_files:
        _remove_non_folders_above(home, name)
        home.remove(name)


def write_certificates(host: Host, slot: Slot) -> None:
    """Let set-up trust its proxy, if that adds a registry's login over TLS."""
    if host.filters_hosts and host.registries.adds_login_over_tls:
        home = Tree(slot.home)
        _remove_non_folders_above(home, CERTIFICATES_FILE)
        home.replace(CERTIFICATES_FILE, host.registries.upstream.certificates.bundle)


@contextmanager
def setup_credentials(host: Host, slot: Slot, access: Access) -> Iterator[None]:
    """Link the `setup_read` files into the home. Only set-up's sandbox can follow the links."""
    links = access.home_links(setup=True)
    slot.update(home_links=[*slot.state.home_links, *links])
    _make_links(Tree(slot.home), links)
    try:
        yield
    finally:
        if links:
            fill_home(host, slot, access)


def _make_links(home: Tree, links: Mapping[str, Path]) -> None:
    for name, source in links.items():
        _remove_non_folders_above(home, name)
        home.link(name, source)


def _remove_non_folders_above(home: Tree, name: str) -> None:
    for folder in map(str, Path(name).parents[:-1]):
        if not home.is_folder(folder):
            home.remove(folder)
