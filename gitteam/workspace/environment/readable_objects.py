"""Fills the read-only folder from which a workspace's `.git` borrows objects. All calls block."""

from collections.abc import Iterable, Mapping

from gitteam.git.command import GitFailed
from gitteam.git.objects import object_ids
from gitteam.git.reachable import is_partial_clone, pack_reachable
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.tree import Tree

# Each workspace packs what has landed since the store was updated, until that takes this much.
_MAX_OWN_BYTES = 16 << 10


class ReadableObjects:
    """Holds the store's packs, and packs of the workspace's own commits, which no other gets."""

    def __init__(self, host: Host, slot: Slot) -> None:
        self._host, self._slot = host, slot
        self._folder = slot.objects
        self._refs: Mapping[str, str] = {}
        self._own: set[str] = set()
        self._present: set[str] | None = None
        self.is_current = True

    def want(self, refs: Mapping[str, str], own: Iterable[str]) -> None:
        """Note what commands need. It is packed only when one is about to run."""
        self._refs, self._own = refs, set(own)
        self.is_current = False

    def add(self, commit: str) -> None:
        """Keep a commit readable until the slot goes to another task."""
        self._slot.update(readable_commits=[*self._slot.state.readable_commits, commit])
        self.is_current = False

    def update(self) -> None:
        if self.is_current:
            return
        try:
            self._add_wanted()
        except GitFailed as error:
            if error.is_machine_fault:
                raise
            self._forget_pruned_commits()
            self._host.object_store.update_at_next_use()
            self._present = None
            self._add_wanted()
        self.is_current = True

    def _forget_pruned_commits(self) -> None:
        commits = self._slot.state.readable_commits
        existing = set(object_ids(self._host.repo.git, *self._refs.values(), *commits))
        self._refs = {name: each for name, each in self._refs.items() if each in existing}
        self._slot.update(readable_commits=[each for each in commits if each in existing])

    def _add_wanted(self) -> None:
        repo, state = self._host.repo, self._slot.state
        if self._present is None:
            self._present = self._start_from_store()
        wanted = {*self._refs.values(), *self._own, *state.readable_commits} - self._present
        if not wanted and not is_partial_clone(repo):
            return
        size_before, files = self._size(), {state.head, state.base}
        pack_reachable(repo, self._folder, wanted, self._present, checked_out=files, durable=False)
        self._present |= wanted
        if self._size() - size_before > _MAX_OWN_BYTES:
            self._host.object_store.update_at_next_use()

    def _start_from_store(self) -> set[str]:
        # The folder itself stays, because an idle sandbox has it mounted.
        packs = self._folder / "pack"
        Tree(self._folder).remove("pack")
        packs.mkdir(parents=True)
        target = self._refs.get(f"refs/heads/{self._host.target}")
        return self._host.object_store.link_into(packs, set(self._refs.values()), target)

    def _size(self) -> int:
        return sum(file.stat().st_size for file in self._folder.glob("pack/*"))
