"""Keeps the board's branch in step with its copy on a git remote."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NamedTuple, TypeVar

from gitteam.board import remarks
from gitteam.board.approval import Sealer
from gitteam.board.draft import Draft
from gitteam.board.sharing.merge import Merge
from gitteam.board.sharing.remote import Remote, RemoteError
from gitteam.errors import GitteamError, Refused
from gitteam.git.branch import MAX_FILE_BYTES, Branch, FileChanges
from gitteam.git.history import merge_base
from gitteam.paths import TeamPaths
from gitteam.records import read_record
from gitteam.storage import write_json

VERSION = 1
SETTINGS_FILE = "sharing.json"
MAX_TRIES = 30
TRANSFER_SECONDS = 60.0
BACKOFF_SECONDS = 10.0
"""After a failure, claims are refused for this long, to spare each of them a time-out."""

_T = TypeVar("_T")
_Lock = Callable[[], AbstractContextManager[None]]


class SyncResult(NamedTuple):
    received: set[str]
    sent: set[str]
    remarks: list[str]


def shared_with(paths: TeamPaths) -> str | None:
    settings = read_record(paths.state / SETTINGS_FILE, VERSION, {"remote": str})
    return settings["remote"] if settings else None


class Sharing:
    def __init__(self, paths: TeamPaths, branch: Branch, sealer: Sealer) -> None:
        self.problems: list[str] = []
        self._paths = paths
        self._branch = branch
        self._branch_name = branch.ref.removeprefix("refs/heads/")
        self._sealer = sealer
        self._settings_file = paths.state / SETTINGS_FILE
        self._retry_at = 0.0

    def remote_name(self) -> str | None:
        return shared_with(self._paths)

    def stop(self) -> None:
        self._settings_file.unlink(missing_ok=True)

    def sync(self, name: str, locked: _Lock) -> SyncResult:
        """Fetch, merge and push. Only the merge is `locked`, so no writer waits for the network."""
        remote, result = Remote(self._paths, name, TRANSFER_SECONDS), SyncResult(set(), set(), [])
        is_new = self.remote_name() != name
        for ours, theirs in self._pulls(remote, result, locked):
            # Record it before the push: once others can see the tasks, claims need the remote.
            if is_new:
                write_json(self._settings_file, {"version": VERSION, "remote": name})
            if ours is None or ours == theirs or remote.push(self._branch_name, theirs, ours):
                result.sent.update(self._branch.changes(theirs, ours))
                break
        self.problems, self._retry_at = [], 0
        return result

    def claim(self, name: str, change: Callable[[Draft], _T], message: str, by: str) -> _T:
        """Make a change that counts only once the remote has it. The caller holds the lock."""
        if time.monotonic() >= self._retry_at:
            remote = Remote(self._paths, name, TRANSFER_SECONDS)
            try:
                for ours, theirs in self._pulls(remote, SyncResult(set(), set(), []), nullcontext):
                    self.problems = []
                    draft = Draft(self._branch, ours, self._sealer)
                    claimed = change(draft)
                    parents = [ours] if ours else []
                    commit = self._branch.commit_detached(parents, draft.files, message, by)
                    if remote.push(self._branch_name, theirs, commit):
                        self._branch.move(ours, commit)
                        return claimed
            except RemoteError as error:
                self._retry_at = time.monotonic() + BACKOFF_SECONDS
                self.problems = [f"The board is shared, so a claim needs the remote. {error}"]
        raise Refused(self.problems[0], "`gitteam sync --off` stops sharing.")

    def _pulls(
        self, remote: Remote, result: SyncResult, locked: _Lock
    ) -> Iterator[tuple[str | None, str | None]]:
        """Fetch and merge before each try at a push, and yield our tip and the remote's."""
        for number in range(MAX_TRIES):
            time.sleep(random.uniform(0, min(0.05 * number, 1)))
            if theirs := remote.tip(self._branch_name):
                with locked():
                    self._merge(theirs, result)
            yield self._branch.tip(), theirs
        raise RemoteError(f"Others pushed first {MAX_TRIES} times in a row.", "Try again.")

    def _merge(self, theirs: str, result: SyncResult) -> None:
        branch, ours = self._branch, self._branch.tip()
        if ours == theirs:
            return
        base = merge_base(self._paths.repo.git, ours, theirs) if ours else None
        if base == theirs:
            return
        merged, received = theirs, branch.changes(base, theirs)
        dropped = self._with_dropped_remarks(ours, received)
        if ours and (base != ours or dropped):
            our_changes = {**dropped, **branch.changes(base, ours)}
            merge = Merge(partial(branch.read, base), our_changes, received, self._sealer)
            files = merge.run()
            _refuse_cut_off_files(files)
            message = "\n\n".join(["Merge the shared board", *merge.warnings])
            merged = branch.commit_detached([theirs, ours], files, message, "gitteam")
            result.remarks.extend(merge.warnings)
        branch.move(ours, merged)
        result.received.update(received)

    def _with_dropped_remarks(self, ours: str | None, received: FileChanges) -> FileChanges:
        """Return our lists that have lost a line on the remote. A push must not unsay a remark."""
        dropped = {}
        for path, theirs in received.items():
            mine = self._branch.read(ours, path) if path.startswith(f"{remarks.FOLDER}/") else None
            if mine and not set(mine.splitlines()) <= set((theirs or b"").splitlines()):
                dropped[path] = mine
        return dropped


def _refuse_cut_off_files(files: FileChanges) -> None:
    """Only the start of such a file was read, and committing that would lose the rest."""
    for path, data in files.items():
        if data and len(data) > MAX_FILE_BYTES:
            raise GitteamError(
                f"{path} on the board is larger than the limit of {MAX_FILE_BYTES:,} bytes.",
                "Shorten it, and sync again.",
            )
