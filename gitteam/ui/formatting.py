"""Events, times and money in words. The live view, the log, the app and the report share them."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from gitteam import events as ev
from gitteam.review.base import Finding
from gitteam.text import one_line, plural, printable
from gitteam.ui.run_view import RunView

Tone = Literal["plain", "quiet", "good", "bad", "attention"]

_TONES: dict[Tone, tuple[str, ...]] = {
    "good": ("green", "remembered", "SHIP", "completed"),
    "bad": ("red", "timeout", "FIX FIRST", "REWORK", "no verdict", "parked", "crashed"),
    "attention": ("flaky", "killed", "waiting", "paused"),
    "quiet": ("queued", "cancelled", "idle", "stopped", "blocked"),
}
_RETURN_CAUSES = {
    "findings": "the reviewer asks for fixes",
    "rework": "the reviewer asks for a fresh start",
    "rejected": "you rejected it",
    "ci": "CI is red",
    "conflict": "it conflicts with the target",
    "secret": "it holds a secret",
    "empty": "it changes nothing",
}
_DETAIL = (
    *(ev.AgentSaid, ev.ToolStarted, ev.ToolFinished, ev.ModelCalled, ev.MemberChanged),
    *(ev.TrainChanged, ev.CIStarted, ev.ReviewStarted),
)


def tone_of(word: str) -> Tone:
    """How a status, a verdict or a CI outcome should look."""
    return next((tone for tone, words in _TONES.items() if word in words), "plain")


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def spend(picture: RunView) -> str:
    text = f"{dollars(picture.spent_usd)} of {dollars(picture.budget_usd)}"
    unpriced = picture.unpriced_calls
    return f"{text} + {plural(unpriced, 'unpriced call')}" if unpriced else text


def clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def place(finding: Mapping[str, Any]) -> str:
    """Where a finding of a ReviewFinished event is."""
    return Finding(**finding).place


def columns(rows: Sequence[Sequence[str]], numbers: int = 0) -> list[str]:
    """Aligned lines. The last `numbers` columns are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust] * (len(widths) - numbers) + [str.rjust] * numbers
    return [
        "  ".join(
            pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def is_headline(event: ev.Event) -> bool:
    """Whether someone who only glances at the run should hear of it."""
    match event:
        case ev.TaskChanged():
            return event.status not in ("pending", "in_review") and not event.landed
        case ev.CIFinished():
            return event.outcome != "cancelled" and event.task_id is not None
        case ev.MailSent():
            return event.kind == "message"
    return not isinstance(event, _DETAIL)


def sentence(event: ev.Event, limit: int = 200) -> tuple[str, Tone]:
    """One event as one safe line. Warnings keep all their text, since it holds the fix."""
    text, tone = _about_the_run(event) or _about_a_member(event) or _about_a_task(event)
    text = f"[{event.task_id}] {text}" if event.task_id else text
    return printable(text) if isinstance(event, ev.Notice) else one_line(text, limit), tone


def _about_the_run(event: ev.Event) -> tuple[str, Tone] | None:
    match event:
        case ev.RunStarted():
            return f"Run started on {event.target}: {event.goal or 'working the board'}", "plain"
        case ev.RunFinished():
            ending = _with(f"Run ended, {dollars(event.cost_usd)} spent", event.reason)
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
            return _with(verdict, event.feedback), "plain"
        case ev.TrainChanged():
            return f"Train: {', '.join(event.task_ids) or 'empty'}", "quiet"
    return None


def _about_a_member(event: ev.Event) -> tuple[str, Tone] | None:
    who = event.member or "agent"
    match event:
        case ev.MemberChanged():
            return _with(f"{who} is {event.state}", event.detail), "quiet"
        case ev.ModelCalled():
            cost = "price unknown" if event.cost_usd is None else dollars(event.cost_usd)
            return f"{who} called {event.model}: {cost}, {duration(event.seconds)}", "quiet"
        case ev.AgentSaid():
            return f"{who}: {event.text}", "plain"
        case ev.ToolStarted():
            return f"{who} runs {event.tool} {event.detail}", "quiet"
        case ev.ToolFinished():
            result = "finished" if event.ok else "failed"
            return f"{who}'s {event.tool} {result} in {duration(event.seconds)}", "quiet"
        case ev.MailSent():
            return f"{who} → {event.recipient}: {event.text or event.kind}", "plain"
    return None


def _about_a_task(event: ev.Event) -> tuple[str, Tone]:
    match event:
        case ev.TaskChanged(status="in_progress", member=str(who)):
            return f"{who} works on: {event.title}", "plain"
        case ev.TaskChanged():
            status = event.status.replace("_", " ")
            return f"{status}: {event.reason or event.title}", tone_of(event.status)
        case ev.DecisionNeeded():
            return f"needs a decision ({event.kind}): {event.text}", "attention"
        case ev.Submitted():
            subject = event.summary.strip().partition("\n")[0]
            return f"submitted, round {event.round}: {subject}", "plain"
        case ev.CIStarted():
            return f"CI started on {event.candidate[:8]}", "quiet"
        case ev.CIFinished(outcome="remembered"):
            return "CI green, remembered for this tree", "good"
        case ev.CIFinished():
            return f"CI {event.outcome} in {duration(event.seconds)}", tone_of(event.outcome)
        case ev.ReviewStarted():
            return f"review started on {event.commit[:8]}", "quiet"
        case ev.ReviewFinished():
            verdict = event.verdict or "no verdict"
            return _with(f"review says {verdict}", event.summary), tone_of(verdict)
        case ev.ChangeReturned():
            return f"goes back: {_RETURN_CAUSES.get(event.cause, event.cause)}", "attention"
        case ev.ChangeHeld():
            return f"held: {event.text}", "attention"
        case ev.ChangeLanded():
            return f"landed on {event.target} as {event.commit[:8]}", "good"
    return type(event).__name__, "quiet"


def _with(text: str, detail: str) -> str:
    return f"{text}: {detail}" if detail else text
