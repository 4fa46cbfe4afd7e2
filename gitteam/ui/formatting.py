"""Formats events, times, money and tables as plain text, for every view."""

import time
from collections.abc import Sequence
from typing import Literal

from gitteam import events as ev
from gitteam.config import LEAD
from gitteam.text import cost_text, dollars, headline, one_line, plural, printable

# A highlight is a CSS class in the report, and STYLES gives its style in a terminal.
Highlight = Literal["plain", "quiet", "good", "bad", "attention"]
STYLES = {"plain": "", "quiet": "dim", "good": "green", "bad": "red", "attention": "yellow"}
_HIGHLIGHTS: dict[Highlight, tuple[str, ...]] = {
    "good": ("green", "remembered", "SHIP", "completed"),
    "bad": ("red", "timeout", "FIX FIRST", "REWORK", "no verdict", "parked", "crashed"),
    "attention": ("flaky", "killed", "waiting", "paused"),
    "quiet": ("queued", "cancelled", "idle", "stopped", "blocked"),
}
_RETURN_CAUSES = {
    "comments": "comments on its pull request",
    "checks": "a failed check on its pull request",
    "findings": "the reviewer asks for fixes",
    "rework": "the reviewer asks for a fresh start",
    "rejected": "you rejected it",
    "ci": "CI is red",
    "conflict": "it conflicts with the target",
    "secret": "it holds a secret",
    "empty": "it changes nothing",
}
_VERBOSE_EVENTS = (
    *(ev.AgentSaid, ev.ToolStarted, ev.ToolFinished, ev.ModelCalled, ev.MemberChanged),
    *(ev.TrainChanged, ev.CIStarted, ev.ReviewStarted, ev.TasksCounted),
)


def highlight_of(status: str) -> Highlight:
    """Choose the highlight for a status, a verdict or a CI outcome."""
    return next((name for name, statuses in _HIGHLIGHTS.items() if status in statuses), "plain")


def style_of(status: str) -> str:
    return STYLES[highlight_of(status)]


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def clock(timestamp: float, pattern: str = "%H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(timestamp))


def member_sort_key(name: str) -> tuple[bool, int, str]:
    """Sort the lead first, and coder-2 before coder-10."""
    return name != LEAD, len(name), name


def columns(rows: Sequence[Sequence[str]], numbers: int = 0) -> list[str]:
    """Align the rows as lines of a table, with the last `numbers` columns to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    alignments = ["<"] * (len(widths) - numbers) + [">"] * numbers
    formats = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]


def is_important(event: ev.Event) -> bool:
    """Return whether the event is important enough to show without --verbose."""
    match event:
        case ev.TaskChanged():
            return event.status not in ("pending", "in_review") and not event.landed
        case ev.CIFinished():
            return event.outcome != "cancelled" and event.task_id is not None
        case ev.MailSent():
            return event.kind == "message"
    return not isinstance(event, _VERBOSE_EVENTS)


def batch_note(run: ev.CIStarted | ev.CIFinished) -> str:
    return f", for the batch {' + '.join(run.batch)}" if run.batch else ""


def is_leads_reply(event: ev.AgentSaid) -> bool:
    return event.member == LEAD and not event.subagent


def describe(event: ev.Event, limit: int = 200) -> tuple[str, Highlight]:
    """Describe an event in one printable line. A notice is kept whole, since it holds the fix."""
    text, highlight = _describe(event)
    if event.task_id:
        text = f"[{event.task_id}] {text}"
    return (printable(text) if isinstance(event, ev.Notice) else one_line(text, limit)), highlight


def _describe(event: ev.Event) -> tuple[str, Highlight]:
    who = event.member or "agent"
    match event:
        case ev.RunStarted():
            goal = headline(event.goal, 200) if event.goal else "working the board"
            return f"Run started on {event.target}: {goal}", "plain"
        case ev.RunFinished():
            cost = cost_text(event.cost_usd, event.unpriced_tokens)
            ending = _with_detail(f"Run ended, {cost} spent", event.reason)
            return ending, "attention" if event.exit_code else "good"
        case ev.RunPaused():
            return "Paused" if event.paused else "Resumed", "attention"
        case ev.BudgetChanged():
            return f"The budget is now {dollars(event.budget_usd)}", "plain"
        case ev.Notice():
            return event.text, "attention" if event.level == "warning" else "plain"
        case ev.PlanProposed():
            return f"The plan has {plural(len(event.task_ids), 'task')}", "attention"
        case ev.PlanDecided():
            verdict = "Plan approved" if event.approved else "Plan rejected"
            return _with_detail(verdict, event.feedback), "plain"
        case ev.TrainChanged():
            return f"Train: {', '.join(event.task_ids) or 'empty'}", "quiet"
        case ev.MemberChanged():
            return _with_detail(f"{who} is {event.state}", event.detail), "quiet"
        case ev.ModelCalled():
            cost = cost_text(event.cost_usd or 0, event.unpriced_tokens)
            return f"{who} called {event.model}: {cost}, {duration(event.seconds)}", "quiet"
        case ev.AgentSaid() if event.subagent:
            return f"{who}'s subagent {event.subagent}: {event.text}", "quiet"
        case ev.AgentSaid():
            return f"{who}: {event.text}", "plain"
        case ev.ToolStarted():
            return f"{who} runs {event.tool} {event.detail}", "quiet"
        case ev.ToolFinished():
            result = "finished" if event.ok else "failed"
            return f"{who}'s {event.tool} {result} in {duration(event.seconds)}", "quiet"
        case ev.MailSent():
            return f"{who} → {event.recipient}: {event.text or event.kind}", "plain"
        case ev.TaskChanged(status="in_progress", member=str(who)):
            return f"{who} works on: {event.title}", "plain"
        case ev.TaskChanged():
            status = event.status.replace("_", " ")
            return f"{status}: {event.reason or event.title}", highlight_of(event.status)
        case ev.TasksCounted():
            return f"{plural(event.total, 'more task')}, unchanged", "quiet"
        case ev.DecisionNeeded():
            return f"needs a decision ({event.kind}): {event.text}", "attention"
        case ev.Submitted():
            subject = event.summary.strip().partition("\n")[0]
            return f"submitted, round {event.round}: {subject}", "plain"
        case ev.CIStarted():
            return f"CI started on {event.candidate[:8]}{batch_note(event)}", "quiet"
        case ev.CIFinished(outcome="remembered"):
            return f"CI green, remembered for this tree{batch_note(event)}", "good"
        case ev.CIFinished():
            text = f"CI {event.outcome} in {duration(event.seconds)}{batch_note(event)}"
            return text, highlight_of(event.outcome)
        case ev.ReviewStarted():
            return f"review started on {event.commit[:8]}", "quiet"
        case ev.ReviewFinished():
            verdict = event.verdict or "no verdict"
            return _with_detail(f"review says {verdict}", event.summary), highlight_of(verdict)
        case ev.ChangeReturned():
            return f"goes back: {_RETURN_CAUSES.get(event.cause, event.cause)}", "attention"
        case ev.ChangeHeld():
            return f"held: {event.text}", "attention"
        case ev.ChangeLanded() if event.pull_request:
            return f"pushed to {event.pull_request} as {event.commit[:8]}", "good"
        case ev.ChangeLanded() if event.merged_in:
            return f"landed on {event.target} with the merge of {event.merged_in}", "good"
        case ev.ChangeLanded():
            return f"landed on {event.target} as {event.commit[:8]}", "good"
    return type(event).__name__, "quiet"


def _with_detail(text: str, detail: str) -> str:
    return f"{text}: {detail}" if detail else text
