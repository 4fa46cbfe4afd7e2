"""Puts the user's hooks folder into a workspace, with its helper files, folders and links."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.index import tracked_files, untracked_files
from gitteam.workspace.base import PathRefused
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.tree import Tree, is_within

_FOR_HOOKS_FROM_OUTSIDE = ".git/user-hooks"


@dataclass(frozen=True)
class HookFiles:
    host: Host
    slot: Slot
    root: Path
    """Commands see the worktree at this path."""
    worktree_git: Git

    def install(self) -> str:
        """Copy the hooks, and return their folder relative to the root. This blocks."""
        hooks, own_folder = self.host.commit_hooks, self.host.repo.common_dir / "hooks"
        # Hooks in another folder often call these too.
        self._copy_folder(own_folder, ".git/hooks")
        if hooks.folder == own_folder:
            return ".git/hooks"
        if hooks.path_in_checkout:
            self._copy_untracked(hooks.folder, hooks.path_in_checkout)
            return hooks.path_in_checkout
        self._copy_folder(hooks.folder, _FOR_HOOKS_FROM_OUTSIDE)
        if Path.home() in hooks.folder.parents:
            self._link_in_home(str(hooks.folder.relative_to(Path.home())))
        return _FOR_HOOKS_FROM_OUTSIDE

    def _copy_untracked(self, folder: Path, name: str) -> None:
        """Copy what a tool like husky made in the checkout. The commit has the other files."""
        repo = self.host.repo
        paths = [hook.event for hook in self.host.commit_hooks.hooks] if name == "." else [name]
        found = untracked_files(repo.git, paths, with_ignored=True, whole_folders=True)
        names = [each.rstrip("/") for each in found if not tracked_files(self.worktree_git, [each])]
        self.slot.exclude(names)
        for each in names:
            self._copy(repo.root / each, each, {folder.resolve(): name})

    def _copy_folder(self, source: Path, name: str) -> None:
        self._copy(source, name, {})

    def _copy(self, source: Path, name: str, copied: dict[Path, str]) -> None:
        """`copied` says where the folders above `source` went, so that links to them stay links."""
        files, real = self.slot.files, Path(os.path.realpath(source))
        if source.is_symlink() and (target := self._place_in_sandbox(real, name, copied)):
            files.link(name, target)
        elif self.host.is_sensitive(real) or Path.home().is_relative_to(real):
            return
        elif real.is_dir():
            files.remove(name)
            files.make_folder(name)
            for child in real.iterdir():
                self._copy(child, f"{name}/{child.name}", {**copied, real: name})
        elif real.is_file():
            files.replace(name, real.read_bytes(), real.stat().st_mode & 0o777)

    def _place_in_sandbox(self, real: Path, link: str, copied: dict[Path, str]) -> Path | None:
        """Return the path at which commands see a link's target, if they see it."""
        host = self.host
        for folder, name in copied.items():
            if real.is_relative_to(folder) and name != link:
                return self.root / name / real.relative_to(folder)
        if real.is_relative_to(host.checkout):
            name = str(real.relative_to(host.checkout))
            is_lent = any(is_within(name, each) for each in host.dependencies.lendable)
            is_there = is_lent or self.slot.files.lstat(name)
            return self.root / name if is_there and not is_within(name, ".git") else None
        granted = host.existing(host.config.read)
        return real if any(map(real.is_relative_to, granted)) else None

    def _link_in_home(self, name: str) -> None:
        """Let hooks find their helper files under `~`, unless that folder is granted anyway."""
        links = self.slot.state.home_links
        if not any(is_within(name, each) or is_within(each, name) for each in links):
            self.slot.update(home_links=[*links, name])
            with suppress(PathRefused):
                Tree(self.slot.home).link(name, self.root / _FOR_HOOKS_FROM_OUTSIDE)
