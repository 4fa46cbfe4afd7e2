"""The board branch, shared through an ordinary git remote."""

import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NamedTuple, TypeVar

from gitteam.board.approval import Sealer
from gitteam.board.draft import Draft
from gitteam.board.sharing.merge import Merge
from gitteam.board.sharing.remote import Remote, RemoteError
from gitteam.errors import Refused
from gitteam.git.branch import Branch
from gitteam.git.history import merge_base
from gitteam.paths import TeamPaths
from gitteam.storage import check_version, write_json

VERSION = 1
MAX_TRIES = 30
TRANSFER_SECONDS = 60.0
REST_SECONDS = 10.0
"""After a failure, claims are refused this long, so that each ready task costs no time-out."""

_T = TypeVar("_T")
_Lock = Callable[[], AbstractContextManager[None]]


class Exchange(NamedTuple):
    """The files that one sync moved, and what it had to decide."""

    received: set[str]
    sent: set[str]
    remarks: list[str]


class Sharing:
    def __init__(self, paths: TeamPaths, branch: Branch, sealer: Sealer) -> None:
        self.problems: list[str] = []
        self._paths = paths
        self._branch = branch
        self._name = branch.ref.removeprefix("refs/heads/")
        self._sealer = sealer
        self._choice = paths.state / "sharing.json"
        self._rests_until = 0.0

    def remote_name(self) -> str | None:
        if not self._choice.exists():
            return None
        choice = json.loads(self._choice.read_bytes())
        check_version(choice.get("version"), VERSION, str(self._choice))
        return str(choice["remote"])

    def stop(self) -> None:
        self._choice.unlink(missing_ok=True)

    def sync(self, name: str, locked: _Lock) -> Exchange:
        """Takes the board's lock only to merge, so no writer waits for the network."""
        remote, exchange = Remote(self._paths, name, TRANSFER_SECONDS), Exchange(set(), set(), [])
        is_new = self.remote_name() != name
        for ours, theirs in self._tries(remote, exchange, locked):
            # Before the push: from the moment that others can see the tasks, claims must ask.
            if is_new:
                write_json(self._choice, {"version": VERSION, "remote": name})
            if ours is None or ours == theirs or remote.advance(self._name, theirs, ours):
                exchange.sent.update(self._branch.changes(theirs, ours))
                break
        self.problems, self._rests_until = [], 0
        return exchange

    def claim(self, change: Callable[[Draft], _T], message: str, by: str) -> _T:
        """Make a change that counts only once the remote has it. The caller holds the lock."""
        if time.monotonic() >= self._rests_until:
            try:
                return self._publish(change, message, by)
            except RemoteError as error:
                self._rests_until = time.monotonic() + REST_SECONDS
                self.problems = [f"The board is shared, so a claim needs the remote. {error}"]
        raise Refused(self.problems[0], "`gitteam sync --off` stops sharing.")

    def _publish(self, change: Callable[[Draft], _T], message: str, by: str) -> _T:
        remote = Remote(self._paths, self.remote_name() or "", TRANSFER_SECONDS)
        tries = self._tries(remote, Exchange(set(), set(), []), nullcontext)
        while True:
            ours, theirs = next(tries)
            self.problems = []
            draft = Draft(self._branch, ours, self._sealer)
            result = change(draft)
            commit = self._branch.draft([ours] if ours else [], draft.files, message, by)
            if remote.advance(self._name, theirs, commit):
                self._branch.move(ours, commit)
                return result

    def _tries(
        self, remote: Remote, exchange: Exchange, locked: _Lock
    ) -> Iterator[tuple[str | None, str | None]]:
        """Our tip, holding all of theirs, and theirs: afresh for each race that was lost."""
        for number in range(MAX_TRIES):
            time.sleep(random.uniform(0, min(0.05 * number, 1)))
            if theirs := remote.tip(self._name):
                with locked():
                    self._take_in(theirs, exchange)
            yield self._branch.tip(), theirs
        raise RemoteError(f"Others pushed first {MAX_TRIES} times in a row.", "Try again.")

    def _take_in(self, theirs: str, exchange: Exchange) -> None:
        branch, ours = self._branch, self._branch.tip()
        if ours == theirs:
            return
        base = ours and merge_base(branch.git, ours, theirs)
        if base == theirs:
            return
        merged, arrived = theirs, branch.changes(base, theirs)
        if ours and base != ours:
            mine = branch.changes(base, ours)
            merge = Merge(partial(branch.read, base), mine, arrived, self._sealer)
            message = "\n\n".join(["Merge the shared board", *merge.remarks])
            merged = branch.draft([theirs, ours], merge.files, message, "gitteam")
            exchange.remarks.extend(merge.remarks)
        branch.move(ours, merged)
        exchange.received.update(arrived)
