"""The pages about the whole team: the chat, activity, mail, help, the plan and a member."""

from collections.abc import Iterator
from dataclasses import replace

from gitteam import events as ev
from gitteam.agent.transcript import read_steps
from gitteam.config import LEAD, USER
from gitteam.paths import TeamPaths
from gitteam.text import plural
from gitteam.ui.app.page import (
    GAP,
    MOST_ENTRIES,
    Page,
    Paragraph,
    event_block,
    facts,
    section,
    transcript_blocks,
)
from gitteam.ui.app.prompt import COMMANDS, in_app_words
from gitteam.ui.formatting import clock, duration
from gitteam.ui.history import History
from gitteam.ui.team_status import TeamStatus

_WELCOME = (
    "Type a goal below. The lead reads the repository and proposes tasks, and nothing changes "
    "until you approve them. Each change lands only after green CI and a reviewer's SHIP."
)
_KEYS: dict[str, str | None] = {
    "TEXT": "goes to whoever the prompt names",
    "@NAME TEXT": "talks to one member",
    "↑ ↓": "select a member or a task",
    "Tab": "next tab, or complete a word",
    "PgUp PgDn": "scroll this pane",
    "Esc": "back",
    "Ctrl-Q": "leave; the run can go on",
}


def chat_page(situation: TeamStatus, history: History, failure: str) -> Page:
    blocks = [block for event in history.chat[-MOST_ENTRIES:] for block in _chat_entry(event)]
    if failure:
        blocks += [GAP, *section("The run could not go on", failure, "bold red")]
    elif not blocks and not situation.run:
        blocks = [Paragraph(_WELCOME), GAP, Paragraph("For example: add CSV export", "dim")]
    if situation.advice:
        blocks += [GAP, Paragraph(in_app_words(situation.advice), "yellow")]
    blocks += [Paragraph(problem, "red") for problem in situation.problems]
    return Page("", blocks[1:] if blocks[:1] == [GAP] else blocks, follows=True)


def _chat_entry(event: ev.Event) -> list[Paragraph]:
    match event:
        case ev.RunStarted(goal=str(goal)):
            return _speech(event, USER, LEAD, goal)
        case ev.MailSent():
            return _speech(event, event.member or "", event.recipient, event.text)
        case ev.AgentSaid():
            return _speech(event, LEAD, USER, event.text)
        case ev.Notice():
            return [event_block(replace(event, text=in_app_words(event.text)))]
    return [event_block(event)]


def _speech(event: ev.Event, sender: str, recipient: str, text: str) -> list[Paragraph]:
    heading = " → ".join("you" if name == USER else name for name in (sender, recipient))
    about = f", about {event.task_id}" if event.task_id else ""
    style = "bold" if sender == USER else "bold cyan"
    return [
        Paragraph(heading + about, style, label=f"{clock(event.time)} "),
        Paragraph(text, label="  "),
    ]


def activity_page(history: History) -> Page:
    blocks = [event_block(event) for event in history.headlines[-MOST_ENTRIES:]]
    return Page("", blocks or [Paragraph("Nothing has happened yet.", "dim")], follows=True)


def mail_page(history: History) -> Page:
    blocks = [
        block
        for mail in history.mail[-MOST_ENTRIES:]
        for block in _speech(mail, mail.member or "", mail.recipient, mail.text)
    ]
    return Page("", blocks or [Paragraph("No mail yet.", "dim")], follows=True)


def help_page() -> Page:
    commands: dict[str, str | None] = {command.usage: command.help for command in COMMANDS.values()}
    return Page("", [*facts(_KEYS), GAP, *facts(commands)])


def plan_page(situation: TeamStatus) -> Page:
    plan, started = situation.picture.plan, situation.picture.started
    tasks = situation.planned
    blocks = [Paragraph(plan.summary), GAP] if plan and plan.summary else []
    if plan and started:
        blocks += [*facts(dict(started.settings)), GAP]
    for task in tasks:
        blocks += [Paragraph(task.title, "bold", label=f"{task.id}  ", label_style="cyan")]
        blocks += [Paragraph(task.body, label="  ")] if task.body else []
        blocks += [Paragraph(criterion, label="  ✓ ") for criterion in task.acceptance]
        blocks += [Paragraph(line, "dim", label="  ") for line in _terms(situation, task.id)] + [
            GAP
        ]
    return Page(f"{plural(len(tasks), 'task')} for your approval", blocks)


def _terms(situation: TeamStatus, task_id: str) -> Iterator[str]:
    task = situation.tasks[task_id]
    terms = {"after": ", ".join(task.waits_on), "for": task.role, "in": ", ".join(task.scope)}
    return (f"{word} {value}" for word, value in terms.items() if value)


def member_page(situation: TeamStatus, name: str, paths: TeamPaths, now: float) -> Page:
    member = situation.picture.members[name]
    steps = read_steps(paths.transcripts, member.conversation) if member.conversation else []
    unread = situation.unread.get(name)
    title = [
        f"{name} on {member.task_id}" if member.task_id else name,
        plural(unread, "unread message") if unread else "",
        f"{member.step} ({duration(now - member.since)})",
    ]
    blocks = list(transcript_blocks(steps)) or [Paragraph("It has said nothing yet.", "dim")]
    return Page(" · ".join(filter(None, title)), blocks, follows=True)
