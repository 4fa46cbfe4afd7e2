"""Sorts past events by topic and by task, and reads the diffs and CI logs that they name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from gitteam import events as ev
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.git.command import GitError
from gitteam.git.diffs import file_patches
from gitteam.git.history import merge_base
from gitteam.git.repo import Repo
from gitteam.mailbox.message import RUN
from gitteam.paths import TeamPaths
from gitteam.text import plural
from gitteam.ui.formatting import is_important, is_leads_reply
from gitteam.workspace.reading.commit_files import objects_git

_E = TypeVar("_E", bound=ev.Event)
_CHAT_EVENTS = (
    *(ev.RunStarted, ev.RunFinished, ev.RunPaused, ev.BudgetChanged, ev.Notice),
    *(ev.PlanDecided, ev.DecisionNeeded, ev.ChangeHeld, ev.ChangeLanded),
)
_MAX_DIFF_LINES = 1500
_MAX_LINE_LENGTH = 500
_LOG_TAIL_BYTES = 20_000


@dataclass
class History:
    important: list[ev.Event] = field(default_factory=list)
    chat: list[ev.Event] = field(default_factory=list)
    """This holds the messages from and to the user, and the main events between them."""
    mail: list[ev.Event] = field(default_factory=list)
    _by_task: dict[str, list[ev.Event]] = field(default_factory=lambda: defaultdict(list))

    def add(self, events: Sequence[ev.Event]) -> None:
        self.add_to_topics(events)
        for event in events:
            for task_id in _tasks_that_show(event):
                self._by_task[task_id].append(event)

    def add_earlier(self, task_id: str, events: Iterable[ev.Event]) -> None:
        """Put those of the events that belong to this task before the ones that it has."""
        self._by_task[task_id][:0] = [each for each in events if task_id in _tasks_that_show(each)]

    def add_to_topics(self, events: Iterable[ev.Event]) -> None:
        for event in events:
            if is_important(event):
                self.important.append(event)
            if self._belongs_in_chat(event):
                self.chat.append(event)
            if isinstance(event, ev.MailSent) and event.recipient != RUN:
                self.mail.append(event)

    def _belongs_in_chat(self, event: ev.Event) -> bool:
        match event:
            case ev.MailSent(member=sender, recipient=recipient) if recipient == USER:
                # The lead's reply is already in the chat, as an AgentSaid event.
                said = (e.text for e in self.chat[-5:] if isinstance(e, ev.AgentSaid))
                return sender != LEAD or event.text not in said
            case ev.MailSent():
                return event.member == USER and event.recipient != RUN and event.kind != "plan"
            case ev.AgentSaid():
                return is_leads_reply(event)
            case ev.TaskChanged():
                return event.status in ("parked", "completed") and not event.landed
        return isinstance(event, _CHAT_EVENTS)

    def events_of(self, task: Task, kind: type[_E]) -> list[_E]:
        return [event for event in self._by_task.get(task.id, ()) if isinstance(event, kind)]

    def important_events_of(self, task: Task) -> list[ev.Event]:
        """List them without the task's id, which every line on its own page would repeat."""
        events = filter(is_important, self.events_of(task, ev.Event))
        return [replace(event, task_id=None) for event in events]

    def ci_runs(self, task: Task) -> list[ev.CIFinished]:
        return [run for run in self.events_of(task, ev.CIFinished) if run.outcome != "cancelled"]

    def diff(self, repo: Repo, task: Task) -> str:
        """Return the diff that landed, or else that of the last submission."""
        if task.landing and task.status == "completed":
            return _diff(repo, task.landing.parent, task.landing.commit)
        submissions = [event.commit for event in self.events_of(task, ev.Submitted)]
        head = task.submission or (submissions[-1] if submissions else None)
        return _diff(repo, task.base or "HEAD", head) if head else ""


def _tasks_that_show(event: ev.Event) -> Sequence[str]:
    return () if isinstance(event, ev.ToolStarted | ev.ToolFinished) else ev.tasks_of(event)


@lru_cache(maxsize=8)
def _diff(repo: Repo, base: str, head: str) -> str:
    missing = f"Commit {head[:12]} is not in this repository."
    fork = merge_base(repo.git, base, head)
    if fork is None:
        return missing
    patches = (patch for *_, patch in file_patches(objects_git(repo), fork, head, ()))
    try:
        return shortened_diff(patches, f"git diff {fork[:12]} {head[:12]}")
    except GitError:
        return missing


def shortened_diff(patches: Iterable[str], command: str) -> str:
    """Join as much as is worth showing. `command` prints all of it."""
    shown: list[str] = []
    total = 0
    for patch in patches:
        total += patch.count("\n")
        room = _MAX_DIFF_LINES - len(shown)
        shown += (_clipped(line.removesuffix("\r")) for line in patch.split("\n", room)[:-1])
    if more := total - len(shown):
        shown.append(f"… {plural(more, 'more line')}: {command}")
    return "\n".join(shown)


def _clipped(line: str) -> str:
    more = len(line) - _MAX_LINE_LENGTH
    return f"{line[:_MAX_LINE_LENGTH]}… {more:,} more characters" if more > 0 else line


def diff_line_kind(line: str) -> str:
    if line.startswith("diff --git "):
        return "file"
    if line.startswith(("+++ b/", "--- a/", "+++ /dev", "--- /dev", "index ")):
        return "meta"
    return {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "context")


def ci_log_tail(paths: TeamPaths, name: str) -> str:
    path = paths.ci_logs / Path(name).name
    try:
        with path.open("rb") as log:
            skipped = log.seek(max(path.stat().st_size - _LOG_TAIL_BYTES, 0))
            text = log.read(_LOG_TAIL_BYTES).decode(errors="replace")
    except OSError:
        return "(no log)"
    text = text.rstrip() or "(no output)"
    return f"…{text}" if skipped else text
