"""What a line of input means: a command, a reply to a decision, a goal or a message."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from gitteam.config import LEAD
from gitteam.errors import GitteamError, Refused
from gitteam.text import did_you_mean, one_line
from gitteam.ui.app.launcher import Launcher
from gitteam.ui.app.page import PLAN, SelectedRow
from gitteam.ui.team_status import Need, TeamStatus
from gitteam.ui.user_commands import UserCommands


@dataclass(frozen=True)
class SlashCommand:
    usage: str
    help: str

    @property
    def name(self) -> str:
        return self.usage.split()[0][1:]

    def arguments(self, text: str) -> list[str]:
        """One word for each parameter; one that takes text gets the rest of the line."""
        wanted = self.usage.split()[1:]
        takes_text = bool(wanted) and wanted[-1].strip("[]") in ("TEXT", "TITLE", "OPTIONS")
        given = text.split(maxsplit=len(wanted) - 1 if takes_text else -1)
        if not sum(not word.startswith("[") for word in wanted) <= len(given) <= len(wanted):
            raise GitteamError(f"Write it as {self.usage}")
        return given


COMMANDS = {
    command.name: command
    for command in (
        SlashCommand("/run [OPTIONS]", "work the board, or carry on"),
        SlashCommand("/pause", "hold model calls and landings"),
        SlashCommand("/resume", "go on after a pause"),
        SlashCommand("/stop", "end the run; work is saved"),
        SlashCommand("/budget USD", "change the run's budget"),
        SlashCommand("/approve [TASK] [TEXT]", "the plan, or what a task asks"),
        SlashCommand("/reject [TASK] [TEXT]", "the same, with your reason"),
        SlashCommand("/answer TASK TEXT", "answer a task's question"),
        SlashCommand("/add TITLE", "add a task"),
        SlashCommand("/edit TASK", "open a task in your editor"),
        SlashCommand("/assign TASK TO", "give it to a teammate or role"),
        SlashCommand("/retry TASK", "let a parked task go on"),
        SlashCommand("/cancel TASK", "drop a task"),
        SlashCommand("/hire [ROLE]", "add a teammate"),
        SlashCommand("/interrupt NAME [TEXT]", "break off a member's step"),
        SlashCommand("/shutdown NAME", "ask a teammate to leave"),
        SlashCommand("/dismiss NAME", "stop a teammate now"),
        SlashCommand("/help", "show keys and commands"),
        SlashCommand("/quit", "leave the app"),
    )
}
_YES = ("y", "yes", "ok", "approve")
_NO = ("n", "no", "reject")
_DECIDE = "Type y to approve, n to reject, or what to change"


def parse_command(line: str) -> tuple[str, list[str]]:
    name, _, rest = line.removeprefix("/").partition(" ")
    if name not in COMMANDS:
        raise GitteamError(
            f"There is no command /{one_line(name, 30)}.",
            f"{did_you_mean(name, COMMANDS)}/help lists them. To send it as text: @lead TEXT",
        )
    return name, COMMANDS[name].arguments(rest)


def completions(line: str, situation: TeamStatus) -> list[str]:
    """The whole lines that the last word of `line` could become."""
    start, space, word = line.rpartition(" ")
    members = list(situation.picture.members)
    if not space:
        choices = [f"/{name}" for name in COMMANDS] + [f"@{name}" for name in members]
    else:
        command = COMMANDS.get(line.split()[0][1:]) if line.startswith("/") else None
        wanted = command.usage.split()[len(start.split()) :] if command else []
        known = {"TASK": list(situation.tasks), "NAME": members, "TO": members}
        choices = known.get(wanted[0].strip("[]"), []) if wanted else []
    return [f"{start}{space}{choice}" for choice in choices if line and choice.startswith(word)]


def in_app_words(advice: str) -> str:
    """`gitteam run` is /run here."""
    return re.sub(rf"`gitteam (?:task )?((?:{'|'.join(COMMANDS)})\b[^`]*)`", r"/\1", advice)


@dataclass(frozen=True)
class Addressee:
    """Where plain text goes. The prompt shows `label`, so that this is never a surprise."""

    label: str
    placeholder: str
    member: str | None = None
    need: Need | None = None

    @classmethod
    def of(cls, selection: SelectedRow, situation: TeamStatus, running: bool) -> "Addressee":
        need = situation.need_of(selection.name) if selection.kind == "task" else None
        if selection == PLAN:
            return cls("plan", _DECIDE, need=situation.need_of(None))
        if need and need.kind == "question":
            return cls(f"answer {selection.name}", "Type your answer", need=need)
        if need and need.kind != "parked":
            return cls(f"decide {selection.name}", _DECIDE, need=need)
        if selection.kind == "member":
            return cls(selection.name, f"Talk to {selection.name}", member=selection.name)
        usual = (
            "Talk to the lead, or @name a teammate" if running else "What should the team build?"
        )
        hint = f"/retry {selection.name} or /cancel {selection.name}" if need else usual
        return cls(LEAD, hint, member=LEAD) if running else cls("goal", hint)


class Interpreter:
    """Carries lines out and says what came of them. Its calls block."""

    def __init__(self, orders: UserCommands, launcher: Launcher) -> None:
        self._orders = orders
        self._launcher = launcher

    def command(self, name: str, arguments: list[str]) -> str:
        own: dict[str, Callable[..., str]] = {"run": self._run, "stop": self.stop}
        return (own.get(name) or getattr(self._orders, name))(*arguments)

    def text(self, line: str, to: Addressee, situation: TeamStatus) -> str:
        if line.startswith("@"):
            member, _, words = line[1:].partition(" ")
            if not words.strip():
                raise GitteamError("Write it as @NAME TEXT")
            return self._orders.say(member.rstrip(",:"), words.strip())
        if to.need:
            return self._reply(line, to.need, situation)
        if to.member:
            return self._orders.say(to.member, line)
        self._launcher.start("--", line)
        return ""

    def stop(self) -> str:
        try:
            return self._orders.stop()
        except Refused:
            if not self._launcher.alive:
                raise
        self._launcher.interrupt()
        return "Stopped."

    def _run(self, options: str = "") -> str:
        try:
            self._launcher.start(*shlex.split(options))
        except ValueError as error:
            raise GitteamError(f"{error}.", "Quote the options as you would in a shell.") from None
        return ""

    def _reply(self, line: str, need: Need, situation: TeamStatus) -> str:
        if need not in situation.needs:
            raise Refused("What you were replying to has changed.", "Nothing was sent.")
        task, word = need.task_id or "", line.lower().rstrip(".!")
        if need.kind == "question":
            return self._orders.answer(task, line)
        if word in _YES:
            return self._orders.approve(task)
        return self._orders.reject(task, "" if word in _NO else line)
