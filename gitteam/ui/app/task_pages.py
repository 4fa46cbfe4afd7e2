"""The pages about one task: what it is, its diff, its reviews, its CI runs and its transcript."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from gitteam import events as ev
from gitteam.agent.transcript import read_steps
from gitteam.board.task import Task
from gitteam.paths import TeamPaths
from gitteam.ui.app.page import GAP, Page, Paragraph, event_block, facts, section, transcript_blocks
from gitteam.ui.cost import Bill
from gitteam.ui.formatting import clock, duration, place, tone_of
from gitteam.ui.history import History, ci_log_tail, diff_line_kind
from gitteam.ui.lines import STYLES
from gitteam.ui.team_status import TeamStatus

_DIFF_STYLES = {"file": "bold", "meta": "dim", "hunk": "cyan", "added": "green", "removed": "red"}


def task_page(
    task: Task, tab: str, situation: TeamStatus, history: History, paths: TeamPaths
) -> Page:
    match tab:
        case "Diff":
            blocks, nothing = _diff(task, history.diff(paths.repo, task)), "It changes no file."
        case "Review":
            blocks, nothing = _reviews(history.of(task, ev.ReviewFinished)), "No review yet."
        case "CI":
            blocks, nothing = _ci(task, history, paths), "No CI run yet."
        case "Transcript":
            turns = history.of(task, ev.MemberChanged)
            token = turns[-1].conversation if turns else None
            steps = read_steps(paths.transcripts, token) if token else []
            blocks, nothing = transcript_blocks(steps), "Nobody has started on it."
        case _:
            blocks, nothing = _overview(task, situation, history), ""
    shown = list(blocks) or [Paragraph(nothing, "dim")]
    return Page(f"{task.id}  {task.title}", shown, follows=tab in ("CI", "Transcript"))


def _overview(task: Task, situation: TeamStatus, history: History) -> Iterator[Paragraph]:
    if need := situation.need_of(task.id):
        yield from section(need.headline, need.text or "No reason was given.", "bold yellow")
    elif not task.finished:
        yield from section("Held", task.reason, "bold yellow")
    spend = Bill(history.of(task, ev.ModelCalled)).total
    landing = task.landing if task.status == "completed" else None
    dependants = [other.id for other in situation.tasks.values() if task.id in other.waits_on]
    yield from facts(
        {
            "Status": situation.stage(task),
            "Owner": task.owner or task.assignee,
            "Role": task.role,
            "After": ", ".join(map(situation.named, task.waits_on)),
            "Blocks": ", ".join(dependants),
            "Scope": ", ".join(task.scope),
            "Landed": f"{landing.commit[:8]} on {landing.target}" if landing else None,
            "Cost": spend.price if spend.calls else None,
        }
    )
    yield GAP
    yield from (Paragraph(task.body), GAP) if task.body else ()
    yield from (Paragraph(criterion, label="✓ ") for criterion in task.acceptance)
    yield from (GAP,) if task.acceptance else ()
    yield from section("Report" if task.type == "research" else "Summary", task.summary)
    yield from (event_block(replace(event, task_id=None)) for event in history.story(task))


def _diff(task: Task, patch: str) -> Iterator[Paragraph]:
    if task.type == "change" and task.status not in ("in_review", "completed"):
        shown = "This is the last submission." if patch else "Nothing is submitted yet."
        yield Paragraph(
            f"{shown} Edits that are not submitted show in the Transcript tab.", "yellow"
        )
    for kind, lines in groupby(patch.split("\n") if patch else (), diff_line_kind):
        yield Paragraph("\n".join(lines), _DIFF_STYLES.get(kind, ""))


def _reviews(reviews: list[ev.ReviewFinished]) -> Iterator[Paragraph]:
    for review in reversed(reviews):
        verdict = review.verdict or "no verdict"
        style = f"bold {STYLES[tone_of(verdict)]}"
        yield Paragraph(f"{verdict} on {review.commit[:8]}", style, label=f"{clock(review.time)} ")
        yield Paragraph(review.summary, label="  ")
        for finding in review.findings:
            yield GAP
            yield Paragraph(f"{finding['severity']}: {place(finding)}", "bold", "  ")
            parts = (
                Paragraph(finding["quote"], "dim", label="  │ "),
                Paragraph(finding["problem"], label="  "),
                Paragraph(finding["fix"], label="  Fix: "),
            )
            yield from (part for part in parts if part.text)
        yield GAP


def _ci(task: Task, history: History, paths: TeamPaths) -> Iterator[Paragraph]:
    for run in history.ci_runs(task):
        outcome = f"{run.outcome} in {duration(run.seconds)} on {run.candidate[:8]}"
        yield Paragraph(
            outcome, f"bold {STYLES[tone_of(run.outcome)]}", label=f"{clock(run.time)} "
        )
        yield from (Paragraph(ci_log_tail(paths, run.log), label="  "), GAP)
    ended = {run.log for run in history.of(task, ev.CIFinished)}
    for start in history.of(task, ev.CIStarted)[-1:]:
        if start.log not in ended:
            yield Paragraph(
                f"running on {start.candidate[:8]}", "bold", label=f"{clock(start.time)} "
            )
            yield Paragraph(ci_log_tail(paths, start.log), label="  ")
