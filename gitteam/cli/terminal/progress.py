"""Chooses the lines that the run's terminal prints for an event."""

import textwrap
from collections.abc import Iterator

from gitteam import events as ev
from gitteam.config import USER
from gitteam.ui.app.prompt import with_slash_commands
from gitteam.ui.formatting import STYLES, clock, describe, is_important, is_leads_reply
from gitteam.ui.team_status import ActionItem


def progress_lines(event: ev.Event, asked: ActionItem | None) -> Iterator[tuple[str, str]]:
    """Yield each line with its style. `asked` is the question that is on the screen."""
    match event:
        case ev.DecisionNeeded() | ev.ChangeHeld(cause="approval"):
            pass  # It is printed when it is asked, so that nobody answers it at another prompt.
        case ev.ChangeHeld():
            # It is kept whole, since it ends with the remedy.
            yield f"{clock(event.time)} [{event.task_id}] held: {event.text}", "yellow"
        case ev.MailSent() if event.recipient == USER:
            yield from _message(event, event.text)
        case ev.AgentSaid() if is_leads_reply(event) and asked:
            # The lead hears of a parked task, and says what the person should do about it.
            if asked.kind == "parked":
                yield from _message(event, event.text)
        case _ if is_important(event):
            text, highlight = describe(event)
            yield f"{clock(event.time)} {with_slash_commands(text)}", STYLES[highlight]


def _message(event: ev.Event, text: str) -> Iterator[tuple[str, str]]:
    about = f", about {event.task_id}" if event.task_id else ""
    yield f"{clock(event.time)} {event.member} → you{about}:", "bold cyan"
    yield textwrap.indent(text.strip(), "  "), ""
