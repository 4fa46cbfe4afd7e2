"""Takes a pull request's comments and failed checks to a teammate, and its reply back."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

from gitteam.board.remarks import Remark
from gitteam.board.task import Task
from gitteam.config import Config
from gitteam.events import ChangeReturned, EventLog
from gitteam.gate.landers.follow import MAX_LOGS, Follower
from gitteam.gate.landers.forge import ForgeError, PullCheck, PullComment, PullRequest
from gitteam.secrets import Secrets
from gitteam.team.lifecycle.pulls import ChangeRequest
from gitteam.team.members.parking import Parking
from gitteam.team.state.run_board import RunBoard
from gitteam.text import one_line


@dataclass
class PullFeedback:
    config: Config
    follower: Follower
    board: RunBoard
    parking: Parking
    secrets: Secrets
    events: EventLog

    def __post_init__(self) -> None:
        self.warn_once = cache(self.events.warn)

    async def comments(self, pull: PullRequest, handled: Collection[str]) -> list[PullComment]:
        """Return the new comments of people with write access. No model sees the others."""
        found = []
        with self._warning_of_failure(f"The comments on {pull.url} could not be read"):
            found = await asyncio.to_thread(self.follower.new_comments, pull.number, handled)
        for author in {comment.author for comment in found if not comment.has_write_access}:
            self.warn_once(
                f"Comments by @{one_line(author)} on {pull.url} are left out: only those of "
                "people who are known to have write access count."
            )
        return [comment for comment in found if comment.has_write_access]

    async def failures(
        self, pull: PullRequest, bases: Collection[str], handled: Collection[str]
    ) -> list[PullCheck]:
        found = []
        with self._warning_of_failure(f"The checks of {pull.url} could not be read"):
            found = await asyncio.to_thread(self.follower.new_failures, pull.head, bases, handled)
        for kind in self.follower.forge.unreadable:
            self.warn_once(f"The token may not read {kind}, so those that fail are not fixed.")
        return found

    async def send_back(
        self,
        task: Task,
        comments: Sequence[PullComment],
        failures: Sequence[PullCheck],
        rest: ChangeRequest,
    ) -> None:
        """Return the task to its teammate. `rest` says what else it is to do, and from where."""
        remarks = tuple(map(self._as_remark, comments))
        parts = [
            f"{each.author} commented on {each.about}: {one_line(each.text)}" for each in remarks
        ]
        for check in failures[:MAX_LOGS]:
            parts.append(await asyncio.to_thread(self.follower.describe_failure, check))
        parts += [f"The check `{one_line(each.name)}` failed too." for each in failures[MAX_LOGS:]]
        text = self.secrets.redact("\n\n".join(filter(None, [*parts, rest.text])))
        checks = tuple(check.key for check in failures)
        request = replace(rest, text=text, comments=remarks, checks=checks)
        task = await self.board.request_changes(task, request, self.config)
        cause = "comments" if comments else "checks" if failures else "conflict"
        self.events.emit(ChangeReturned(task_id=task.id, member=task.owner, cause=cause, text=text))
        await self.parking.follow_up(task, tell_lead=True)

    async def reply(self, task: Task) -> Task:
        """Post the teammate's answer to the comments that its pushed revision dealt with."""
        pull = task.pull
        if not (pull and pull.unanswered):
            return task
        author, text = (
            task.owner or "The teammate",
            self.secrets.redact(task.answer or task.summary),
        )
        with self._warning_of_failure(f"The reply of task {task.id} could not be posted"):
            await asyncio.to_thread(self.follower.reply, pull.unanswered, author, text, pull.head)
            return await self.board.update_pull(task, unanswered=())
        return task

    def _as_remark(self, comment: PullComment) -> Remark:
        about = f"pull request #{comment.number}"
        if comment.path:
            about += f", at {one_line(comment.path, 300)}"
            about += f":{comment.line}" if comment.line else ""
        text, author = self.secrets.redact(comment.text), f"@{comment.author}"
        return Remark(kind="comment", text=text, about=about, author=author, id=comment.key)

    @contextmanager
    def _warning_of_failure(self, what: str) -> Iterator[None]:
        """Let the rest of a look go on after one request fails, except at a rate limit."""
        try:
            yield
        except ForgeError as error:
            if error.retry_after is not None:
                raise
            self.warn_once(f"{what}: {error}")
