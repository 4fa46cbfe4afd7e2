"""Writes the paragraphs of each page in the right-hand pane."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from gitteam import events as ev
from gitteam.agent.transcript import read_steps
from gitteam.board.task import Task
from gitteam.config import LEAD, USER, load_config
from gitteam.paths import TeamPaths
from gitteam.review.base import Finding
from gitteam.ui.app.paragraphs import GAP, RECENT, Paragraph, fields, section, timed, transcript
from gitteam.ui.app.prompt import HELP, with_slash_commands
from gitteam.ui.app.task_diff import TaskDiff
from gitteam.ui.cost import CostSummary
from gitteam.ui.formatting import STYLES, batch_note, describe, duration, style_of
from gitteam.ui.history import History, ci_log_tail, diff_line_kind
from gitteam.ui.team_status import TeamStatus

_DIFF_STYLES = {"file": "bold", "meta": "dim", "hunk": "cyan", "added": "green", "removed": "red"}
_WELCOME = (
    "Type a goal below. The lead reads the repository and proposes tasks, and nothing changes "
    "until you approve them. Each change lands only after green CI and a reviewer's SHIP."
)
_KEYS = {
    "TEXT": "goes to whoever the prompt names",
    "@NAME TEXT": "talks to one member",
    "↑ ↓": "select a member or a task",
    "Tab": "next tab, or complete a word",
    "PgUp PgDn": "scroll this pane",
    "Esc": "back",
    "Ctrl-Q": "leave; the run can go on",
}


@dataclass(frozen=True)
class Pages:
    paths: TeamPaths
    status: TeamStatus
    history: History
    task_diff: TaskDiff

    def home(self, tab: str, failure: str) -> list[Paragraph]:
        match tab:
            case "Activity":
                lines = map(_event_line, self.history.important[-RECENT:])
                return _or_hint(lines, "Nothing has happened yet.")
            case "Mail":
                return _or_hint(_conversation(self.history.mail), "No mail yet.")
            case "Help":
                return [*fields(_KEYS), GAP, *fields(HELP)]
        return self._chat(failure)

    def plan(self) -> Iterator[Paragraph]:
        plan, started = self.status.view.plan, self.status.view.started
        if plan and plan.summary:
            yield from (Paragraph(plan.summary), GAP)
        if plan and started:
            yield from fields({**started.settings, "Estimate": self._estimate(started)})
            yield GAP
        for task in self.status.planned:
            yield Paragraph(task.title, "bold", label=f"{task.id}  ", label_style="cyan")
            if task.body:
                yield Paragraph(task.body, label="  ")
            yield from (Paragraph(criterion, label="  ✓ ") for criterion in task.acceptance)
            scope = ", ".join(task.scope)
            terms = {"after": ", ".join(task.waits_on), "for": task.role, "in": scope}
            lines = [f"{word} {value}" for word, value in terms.items() if value]
            lines += [task.condition_text] if task.conditions else []
            yield from (Paragraph(line, "dim", label="  ") for line in lines)
            yield GAP

    def _estimate(self, run: ev.RunStarted) -> str:
        from gitteam.team.user.estimate import estimate  # It loads the models' prices.

        config = load_config(self.paths.repo.root)
        config = replace(
            config,
            model=run.options.get("model", config.model),
            review_model=run.options.get("review_model", config.review_model),
        )
        return estimate(self.paths, config, self.status.tasks).cost_text

    def task(self, task: Task, tab: str) -> list[Paragraph]:
        match tab:
            case "Diff":
                return _or_hint(self._diff(task), "It changes no file.")
            case "Review":
                return _or_hint(self._reviews(task), "No review yet.")
            case "CI":
                return _or_hint(self._ci_runs(task), "No CI run yet.")
            case "Transcript":
                turns = self.history.events_of(task, ev.MemberChanged)
                conversation = turns[-1].conversation if turns else None
                return self.transcript(conversation, "Nobody has started on it.")
        return list(self._overview(task))

    def transcript(self, conversation: str | None, hint: str) -> list[Paragraph]:
        steps = read_steps(self.paths.transcripts, conversation) if conversation else []
        return _or_hint(transcript(steps), hint)

    def _chat(self, failure: str) -> list[Paragraph]:
        page = list(_conversation(self.history.chat))
        if failure:
            page += [GAP, *section("The run could not go on", failure, "bold red")]
        elif not page and not self.status.run:
            page = [Paragraph(_WELCOME), GAP, Paragraph("For example: add CSV export", "dim")]
        if self.status.advice:
            page += [GAP, Paragraph(with_slash_commands(self.status.advice), "yellow")]
        page += [Paragraph(problem, "red") for problem in self.status.problems]
        return page[1:] if page[:1] == [GAP] else page

    def _overview(self, task: Task) -> Iterator[Paragraph]:
        if item := self.status.action_items.get(task.id):
            yield from section(item.title, item.text or "No reason was given.", "bold yellow")
        elif not task.finished:
            yield from section("Held", task.reason, "bold yellow")
        spend = CostSummary(self.history.events_of(task, ev.ModelCalled)).total
        landed = task.landing if task.status == "completed" and not task.unmerged_in else None
        dependants = [other.id for other in self.status.tasks.values() if task.id in other.waits_on]
        values = {
            "Status": self.status.stage(task),
            "Owner": task.owner or task.assignee,
            "Role": task.role,
            "After": ", ".join(map(self.status.dependency_label, task.waits_on)),
            "Runs": task.condition_text,
            "Outcome": task.outcome,
            "Blocks": ", ".join(dependants),
            "Scope": ", ".join(task.scope),
            "Pushed to": task.unmerged_in,
            "Landed": f"{task.landed_as(landed.commit[:8])} on {landed.target}" if landed else None,
            "Cost": spend.price if spend.calls else None,
        }
        yield from (*fields(values), GAP)
        if task.body:
            yield from (Paragraph(task.body), GAP)
        if task.acceptance:
            yield from (*(Paragraph(criterion, label="✓ ") for criterion in task.acceptance), GAP)
        yield from section("Report" if task.type == "research" else "Summary", task.summary)
        yield from map(_event_line, self.history.important_events_of(task))

    def _diff(self, task: Task) -> Iterator[Paragraph]:
        patch, notes = self.task_diff.read(task)
        if patch and task.status not in ("in_review", "completed"):
            yield Paragraph("This is the work so far, submitted or not.", "yellow")
        yield from (Paragraph(note, "yellow") for note in notes)
        for kind, lines in groupby(patch.split("\n") if patch else (), diff_line_kind):
            yield Paragraph("\n".join(lines), _DIFF_STYLES.get(kind, ""))

    def _reviews(self, task: Task) -> Iterator[Paragraph]:
        for review in reversed(self.history.events_of(task, ev.ReviewFinished)):
            verdict = review.verdict or "no verdict"
            yield timed(review, f"{verdict} on {review.commit[:8]}", f"bold {style_of(verdict)}")
            yield Paragraph(review.summary, label="  ")
            yield from (Paragraph(command, "dim", label="  ") for command in review.commands)
            for finding in (Finding(**values) for values in review.findings):
                yield from (GAP, Paragraph(f"{finding.severity}: {finding.place}", "bold", "  "))
                parts = (
                    Paragraph(finding.quote, "dim", label="  │ "),
                    Paragraph(finding.problem, label="  "),
                    Paragraph(finding.fix, label="  Fix: "),
                )
                yield from (part for part in parts if part.text)
            yield GAP

    def _ci_runs(self, task: Task) -> Iterator[Paragraph]:
        for run in self.history.ci_runs(task):
            outcome = f"{run.outcome} in {duration(run.seconds)} on {run.candidate[:8]}"
            yield timed(run, outcome + batch_note(run), f"bold {style_of(run.outcome)}")
            yield from (Paragraph(ci_log_tail(self.paths, run.log), label="  "), GAP)
        ended = {run.log for run in self.history.events_of(task, ev.CIFinished)}
        starts = self.history.events_of(task, ev.CIStarted)
        if starts and (latest := starts[-1]).log not in ended:
            yield timed(latest, f"running on {latest.candidate[:8]}", "bold")
            yield Paragraph(ci_log_tail(self.paths, latest.log), label="  ")


def _or_hint(paragraphs: Iterator[Paragraph], hint: str) -> list[Paragraph]:
    return list(paragraphs) or [Paragraph(hint, "dim")]


def _event_line(event: ev.Event) -> Paragraph:
    text, highlight = describe(event, limit=400)
    return timed(event, text, STYLES[highlight])


def _conversation(events: list[ev.Event]) -> Iterator[Paragraph]:
    for event in events[-RECENT:]:
        match event:
            case ev.RunStarted(goal=str(goal)):
                yield from _message(event, USER, LEAD, goal)
            case ev.MailSent():
                yield from _message(event, event.member or "", event.recipient, event.text)
            case ev.AgentSaid():
                yield from _message(event, LEAD, USER, event.text)
            case ev.Notice():
                yield _event_line(replace(event, text=with_slash_commands(event.text)))
            case _:
                yield _event_line(event)


def _message(event: ev.Event, sender: str, recipient: str, text: str) -> Iterator[Paragraph]:
    heading = " → ".join("you" if name == USER else name for name in (sender, recipient))
    about = f", about {event.task_id}" if event.task_id else ""
    yield timed(event, heading + about, "bold" if sender == USER else "bold cyan")
    yield Paragraph(text, label="  ")
