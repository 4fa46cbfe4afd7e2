"""Landing on a branch of a remote. The local branch of that name is left alone."""

import asyncio
from dataclasses import replace
from pathlib import Path

from gitteam.board.sharing.remote import Remote, RemoteError
from gitteam.board.task import Landing
from gitteam.errors import GitteamError
from gitteam.events import EventLog, Notice
from gitteam.gate.base import Failed, Held, Landed, TargetMoved
from gitteam.git.history import count_commits, first_parent_ids, is_ancestor, read_commit
from gitteam.paths import TeamPaths
from gitteam.text import plural

LandResult = Landed | TargetMoved | Held | Failed


class PushLander:
    """Subclasses choose another branch to push to; the blocking methods are theirs to replace."""

    def __init__(self, paths: TeamPaths, target: str, remote: str, events: EventLog) -> None:
        self.target = target
        self._paths = paths
        self._git = paths.repo.git
        self._remote = Remote(paths, remote)
        self._events = events
        self._last_tip: str | None = None

    async def tip(self) -> str:
        try:
            tip = await asyncio.to_thread(self._tip)
        except GitteamError:
            # Work goes on through an outage. Landing checks the tip itself, and says what failed.
            if self._last_tip is None:
                raise
            return self._last_tip
        first, self._last_tip = self._last_tip is None, tip
        if first:
            await asyncio.to_thread(self._mention_surprises, tip)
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
        tip = self._remote.tip(self.target) or self._paths.repo.branch_tip(self.target)
        if tip is None:
            raise GitteamError(
                f"`{self.target}` exists neither here nor on {self._remote.name}.",
                "Create it, or set another `target`.",
            )
        return tip

    def _contains(self, commit: str) -> bool:
        tip = self._remote.tip(self.target)
        return tip is not None and is_ancestor(self._git, commit, tip)

    def _land(self, landing: Landing) -> LandResult:
        tip = self._remote.tip(self.target)
        try:
            if tip in (None, landing.parent) and self._push(self.target, tip, landing.commit):
                return Landed(landing)
        except RemoteError as error:
            fix = error.fix or 'If the branch is protected, set land = "pr".'
            raise RemoteError(error.problem, fix) from None
        return self._twin(landing, self._tip()) or TargetMoved()

    def _push(self, branch: str, old: str | None, new: str) -> bool:
        if any((self._paths.repo.common_dir / "lfs" / "objects").glob("*")):
            self._remote.upload_large_files(new)
        return self._remote.advance(branch, old, new)

    def _twin(self, landing: Landing, tip: str) -> Landed | None:
        """The push of a killed run may arrive late, with this very change under another date."""
        if not (newer := first_parent_ids(self._git, f"{landing.parent}..{tip}")):
            return None
        theirs, ours = read_commit(self._git, newer[-1]), read_commit(self._git, landing.commit)
        if (theirs.tree, theirs.parents, theirs.message) != (ours.tree, ours.parents, ours.message):
            return None
        return Landed(replace(landing, commit=theirs.id))

    def _mention_surprises(self, tip: str) -> None:
        remote, local = self._remote.name, f"refs/heads/{self.target}"
        if unpushed := count_commits(self._git, f"{tip}..{local}"):
            self._warn(
                f"Your {self.target} has {plural(unpushed, 'commit')} that the team will neither "
                f"see nor push: it builds on what {remote} has."
            )
        if hook := self._pre_push_hook():
            self._warn(f"gitteam's pushes do not run {hook}. Put its checks into `ci`.")

    def _pre_push_hook(self) -> Path | None:
        hook = self._paths.repo.hooks_folder() / "pre-push"
        return hook if hook.is_file() and b"git lfs pre-push" not in hook.read_bytes() else None

    def _warn(self, text: str) -> None:
        self._events.emit(Notice(text=text, level="warning"))
