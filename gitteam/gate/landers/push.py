"""Lands on a branch of a remote. The local branch of that name is left alone."""

import asyncio
from dataclasses import dataclass, replace

from gitteam.board.sharing.remote import Remote, RemoteError
from gitteam.board.task import Landing
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.gate.base import Failed, Landed, LandResult, TargetMoved
from gitteam.git.history import count_commits, first_parent_ids, is_ancestor, read_commit
from gitteam.paths import TeamPaths
from gitteam.text import plural


@dataclass
class PushLander:
    """Pushes to the target. To push elsewhere, override `_tip`, `_contains` and `_land`."""

    paths: TeamPaths
    target: str
    remote: Remote
    events: EventLog
    lands_batches = True
    batches_per_move = 1  # The remote may build or deploy each push.

    def __post_init__(self) -> None:
        self._git = self.paths.repo.git
        self._last_tip: str | None = None

    async def tip(self) -> str:
        try:
            tip = await asyncio.to_thread(self._tip)
        except GitteamError:
            # Work goes on through an outage. Landing checks the tip itself, and says what failed.
            if self._last_tip is None:
                raise
            return self._last_tip
        is_first_call = self._last_tip is None
        self._last_tip = tip
        if is_first_call:
            await asyncio.to_thread(self._warn_of_what_pushes_skip, tip)
        return tip

    async def contains(self, commit: str) -> bool:
        return await asyncio.to_thread(self._contains, commit)

    async def land(self, landing: Landing) -> LandResult:
        try:
            result = await asyncio.to_thread(self._land, landing)
            if isinstance(result, TargetMoved):
                self._last_tip = await asyncio.to_thread(self._tip)
        except GitteamError as error:
            return Failed(f"{error}\nThe change is kept, with its verdict.")
        return result

    def _tip(self) -> str:
        if tip := self.remote.tip(self.target) or self.paths.repo.branch_tip(self.target):
            return tip
        raise GitteamError(
            f"`{self.target}` exists neither here nor on {self.remote.name}.",
            "Create it, or set another `target`.",
        )

    def _contains(self, commit: str) -> bool:
        tip = self.remote.tip(self.target)
        return tip is not None and is_ancestor(self._git, commit, tip)

    def _land(self, landing: Landing) -> LandResult:
        tip = self.remote.tip(self.target)
        try:
            if tip in (None, landing.parent) and self._push(self.target, tip, landing.commit):
                return Landed(landing)
        except RemoteError as error:
            fix = error.fix or 'If the branch is protected, set land = "pr".'
            raise RemoteError(error.problem, fix) from None
        return self._find_earlier_push(landing, self._tip()) or TargetMoved()

    def _push(self, branch: str, old: str | None, new: str) -> bool:
        if any((self.paths.repo.common_dir / "lfs" / "objects").glob("*")):
            self.remote.push_lfs_files(new)
        return self.remote.push(branch, old, new)

    def _find_earlier_push(self, landing: Landing, tip: str) -> Landed | None:
        """Look for the same commit with another date: a killed run's push may arrive late."""
        if not (newer := first_parent_ids(self._git, f"{landing.parent}..{tip}")):
            return None
        theirs, ours = read_commit(self._git, newer[-1]), read_commit(self._git, landing.commit)
        if (theirs.tree, theirs.parents, theirs.message) != (ours.tree, ours.parents, ours.message):
            return None
        return Landed(replace(landing, commit=theirs.id))

    def _warn_of_what_pushes_skip(self, tip: str) -> None:
        if unpushed := count_commits(self._git, f"{tip}..refs/heads/{self.target}"):
            text = (
                f"Your {self.target} has {plural(unpushed, 'commit')} that the team will neither "
                f"see nor push: it builds on what {self.remote.name} has."
            )
            self.events.warn(text)
        hook = self.paths.repo.hooks_folder() / "pre-push"
        if hook.is_file() and b"git lfs pre-push" not in hook.read_bytes():
            text = f"gitteam's pushes do not run {hook}. Put its checks into `ci`."
            self.events.warn(text)
