"""Decides what one set-up is trusted with, and clears away what an agent could have prepared.

Set-up can run any file of the worktree or the home. So it gets its credentials, or any public host,
only on a new checkout of files that are the user's own or that the person has approved.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from gitteam.git.diffs import changed_paths
from gitteam.git.objects import object_ids
from gitteam.git.refs import tree_of
from gitteam.workspace.approvals.policy import SandboxHosts
from gitteam.workspace.approvals.project_registries import named_hosts
from gitteam.workspace.approvals.record import Approved
from gitteam.workspace.approvals.refusals import credentials_refusal
from gitteam.workspace.approvals.users_files import (
    UsersFiles,
    command_digest,
    is_users_command,
    users_files,
)
from gitteam.workspace.base import Refusal
from gitteam.workspace.environment import extra_files
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.dependencies import setup_inputs
from gitteam.workspace.environment.git_folder import GitFolder
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.tree import Tree
from gitteam.workspace.files.worktree import Worktree

_APPROVED_TREES_TRIED = 10


class ReplacesFiles(Protocol):
    """See `WorktreeHistory`."""

    def replace_files(self, tree: str | None, keep: Iterable[str]) -> None: ...

    def restore_files(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Trust:
    hosts: SandboxHosts
    tree: str = ""
    """Set-up runs on these files, with its credentials. If this is empty, it is not trusted."""
    is_current: bool = True
    """This is false if `tree` only has the same set-up inputs as the workspace's files."""
    withheld: Refusal | None = None


@dataclass
class SetupTrust:
    """Its calls block. If `has_credentials`, the workspace's own sandbox must be paused."""

    _host: Host
    _slot: Slot
    _access: Access
    _worktree: Worktree
    _git_folder: GitFolder
    _history: ReplacesFiles

    @property
    def has_credentials(self) -> bool:
        config = self._host.config
        has_variable = any(name in os.environ for name in config.setup_env)
        return has_variable or bool(self._host.existing(config.setup_read))

    def is_users_command(self) -> bool:
        host = self._host
        is_known = self._command_digest in host.approvals.file.read().users_commands
        return is_known or is_users_command(host.repo, host.dependencies.config)

    def decide(self, *, refresh: bool, untouched: bool) -> Trust:
        host, approved = self._host, self._host.approvals.file.read()
        own = users_files(host.repo, host.target)
        digest = self._command_digest
        may_learn = host.filters_hosts and untouched and digest not in approved.learned_from
        if not (may_learn or self.has_credentials):
            return Trust(hosts=self._hosts(own, approved))
        tree = self._current_tree()
        own_tree = own.tree if own and self.is_users_command() else ""
        hosts = self._hosts(own, approved, any_public=may_learn and tree == own_tree)
        if tree == own_tree:
            return Trust(hosts=hosts, tree=tree)
        if not self.has_credentials:
            return Trust(hosts=hosts)
        trees = [each.split()[-1] for each in approved.setups if each.startswith(digest)]
        if tree in trees:
            return Trust(hosts=hosts, tree=tree)
        trusted = filter(None, [own_tree, *trees[-_APPROVED_TREES_TRIED:]])
        if not refresh and (same := self._with_same_inputs(tree, trusted)):
            return Trust(hosts=hosts, tree=same, is_current=False)
        withheld = credentials_refusal(digest, tree, own.tree if own else "")
        return Trust(hosts=hosts, withheld=withheld)

    def for_learning(self) -> Trust:
        """Trust a workspace that was opened on the user's own files."""
        own = users_files(self._host.repo, self._host.target)
        hosts = self._hosts(own, self._host.approvals.file.read(), any_public=True)
        return Trust(hosts=hosts, tree=self._current_tree())

    def start_clean(self, trust: Trust) -> None:
        """Leave only the trusted files, the config's grants and a new home."""
        host, slot, access = self._host, self._slot, self._access
        # Removing a mount point also removes the mount from a running sandbox.
        mount_points = access.granted_in_checkout if host.kind.can_mount else {}
        self._history.replace_files(None if trust.is_current else trust.tree, keep=mount_points)
        slot.update(setup_inputs="", setup_outputs=[])
        for name in os.listdir(slot.home):
            Tree(slot.home).remove(name)
        self._git_folder.clear()
        extra_files.copy_granted_files(host, slot, self._worktree.timed_git)
        if not host.kind.can_mount:
            extra_files.make_mount_points(host, slot, access.granted_in_checkout)
        extra_files.fill_home(host, slot, access)
        self._git_folder.write(slot.state.head)

    def restore_files(self, trust: Trust) -> None:
        if not trust.is_current:
            self._history.restore_files()
            self._git_folder.is_current = False

    def learned(self, trust: Trust, *, succeeded: bool, refresh: bool) -> Approved:
        """Return what later set-ups should know about this one."""
        learned = Approved(setup_hosts=sorted(trust.hosts.learned))
        if succeeded and trust.hosts.any_public:
            learned.learned_from.append(self._command_digest)
        if succeeded and refresh and trust.tree and self.has_credentials:
            # Approved files wrote the new lock files, so CI need not ask about those again.
            learned.setups.append(f"{self._command_digest} {self._current_tree()}")
        return learned

    @property
    def _command_digest(self) -> str:
        return command_digest(self._host.dependencies.config)

    def _hosts(
        self, own: UsersFiles | None, approved: Approved, *, any_public: bool = False
    ) -> SandboxHosts:
        host = self._host
        named = named_hosts(host.repo, own.commit) if own and host.filters_hosts else []
        granted = (*host.config.hosts, *approved.without_rejected(*named, *host.registries.hosts))
        return SandboxHosts(host.approvals, granted, setup=True, any_public=any_public)

    def _current_tree(self) -> str:
        if not self._slot.state.branch:
            return tree_of(self._host.repo.git, self._slot.state.head)
        return self._worktree.current_tree(self._slot.excluded_paths())

    def _with_same_inputs(self, tree: str, trusted: Iterable[str]) -> str | None:
        git, setup = self._host.repo.git, self._host.dependencies.setup
        inputs = set(setup_inputs(self._worktree.git, self._slot.files, setup))
        # No ref keeps an approved tree, so git may have removed it.
        for each in filter(None, object_ids(git, *trusted)):
            if inputs.isdisjoint(changed_paths(git, each, tree)):
                return each
        return None
