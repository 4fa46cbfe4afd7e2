"""Prints a run's events at its terminal."""

import textwrap
from dataclasses import dataclass

from gitteam import events as ev
from gitteam.cli.terminal.keyboard import Keyboard
from gitteam.config import LEAD, USER
from gitteam.ui.app.prompt import with_slash_commands
from gitteam.ui.formatting import STYLES, clock, describe, is_important, is_leads_reply


@dataclass
class ProgressPrinter:
    keyboard: Keyboard
    asks_decisions: bool = True
    """A decision is printed only when it is asked, so that nobody answers it at another prompt."""
    last_message: str = ""
    _lead_heard_of_parking: bool = False
    _leads_advice: str = ""

    def print(self, event: ev.Event) -> None:
        match event:
            case ev.DecisionNeeded() | ev.ChangeHeld(cause="approval") if self.asks_decisions:
                pass
            case ev.ChangeHeld():
                # It is kept whole, since it ends with the remedy.
                self._print_line(event, f"[{event.task_id}] held: {event.text}", "yellow")
            case ev.MailSent() if event.recipient == USER:
                self._print_message(event, event.text)
            case _ if is_important(event):
                text, highlight = describe(event)
                self._print_line(event, with_slash_commands(text), STYLES[highlight])
        self._follow_lead(event)

    def _follow_lead(self, event: ev.Event) -> None:
        """Print what the lead says that the person should do about a parked task."""
        match event:
            case ev.MailSent(kind="parked"):
                self._lead_heard_of_parking = True
            case ev.AgentSaid() if is_leads_reply(event) and self._lead_heard_of_parking:
                self._leads_advice = event.text
            case ev.MailSent() if event.text == self._leads_advice:
                self._lead_heard_of_parking, self._leads_advice = False, ""
            case ev.MemberChanged(state="idle") if event.member == LEAD and self._leads_advice:
                self._print_message(event, self._leads_advice)
                self._lead_heard_of_parking, self._leads_advice = False, ""

    def _print_message(self, event: ev.Event, text: str) -> None:
        self.last_message = text.strip()
        about = f", about {event.task_id}" if event.task_id else ""
        self._print_line(event, f"{event.member} → you{about}:", "bold cyan")
        self.keyboard.print(textwrap.indent(text.strip(), "  "))

    def _print_line(self, event: ev.Event, text: str, style: str) -> None:
        self.keyboard.print(f"{clock(event.time)} {text}", style)
