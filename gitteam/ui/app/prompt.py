"""Parses and completes the app's commands, and decides where plain text goes."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from gitteam.config import LEAD
from gitteam.errors import GitteamError
from gitteam.text import did_you_mean, one_line
from gitteam.ui.app.rows import PLAN, SelectedRow
from gitteam.ui.formatting import columns
from gitteam.ui.team_status import ActionItem, TeamStatus

HELP = {
    "/run [OPTIONS]": "work the board, or carry on",
    "/pause": "hold model calls and landings",
    "/resume": "go on after a pause",
    "/stop": "end the run; work is kept",
    "/budget USD": "change the run's budget",
    "/approve [TASK] [TEXT]": "the plan, or what a task asks",
    "/reject [TASK] [TEXT]": "the same, with your reason",
    "/answer TASK TEXT": "answer a task's question",
    "/show [TASK]": "a task, or the plan, in full",
    "/add TITLE": "add a task",
    "/edit TASK": "open a task in your editor",
    "/assign TASK TO": "give it to a teammate or role",
    "/retry TASK [TEXT]": "a parked task, with your note",
    "/cancel TASK": "drop a task",
    "/undo [yes]": "take back the last run",
    "/hire [ROLE]": "add a teammate",
    "/interrupt NAME [TEXT]": "break off a member's step",
    "/shutdown NAME": "ask a teammate to leave",
    "/dismiss NAME": "stop a teammate now",
    "/help": "show keys and commands",
    "/quit": "leave the app",
}
COMMANDS = {usage.split()[0].removeprefix("/"): usage for usage in HELP}
_DECIDE = "Type y to approve, n to reject, or what to change"


def parse_command(line: str, commands: Mapping[str, str] = COMMANDS) -> tuple[str, list[str]]:
    """Split a line into a command's name and its arguments, as the command's usage says."""
    name, rest = re.split(r"\s", line.removeprefix("/") + " ", maxsplit=1)
    if name not in commands:
        raise GitteamError(
            f"There is no command /{one_line(name, 30)}.",
            f"{did_you_mean(name, commands)}/help lists them. To send it as text: @lead TEXT",
        )
    parameters = commands[name].split()[1:]
    required = [parameter for parameter in parameters if not parameter.startswith("[")]
    last_takes_rest = commands[name].rstrip("]").endswith(("TEXT", "TITLE", "OPTIONS"))
    arguments = rest.strip().split(maxsplit=len(parameters) - 1 if last_takes_rest else -1)
    if not len(required) <= len(arguments) <= len(parameters):
        raise GitteamError(f"Write it as {commands[name]}")
    return name, arguments


def completions(line: str, status: TeamStatus) -> list[str]:
    """List the lines that completing the last word of `line` could give."""
    start, space, word = line.rpartition(" ")
    members = list(status.view.members)
    if not space:
        choices = [f"/{name}" for name in COMMANDS] + [f"@{name}" for name in members]
    else:
        usage = COMMANDS.get(line.split()[0][1:], "") if line.startswith("/") else ""
        remaining = usage.split()[len(start.split()) :]
        known = {"TASK": list(status.tasks), "NAME": members, "TO": members}
        choices = known.get(remaining[0].strip("[]"), []) if remaining else []
    return [f"{start}{space}{choice}" for choice in choices if line and choice.startswith(word)]


def completed(choices: list[str]) -> str:
    """Return as much of a line as all its completions share."""
    common = os.path.commonprefix(choices)  # noqa: RUF071 - these are not paths
    return f"{common} " if len(choices) == 1 else common


def command_hint(line: str) -> str:
    """Describe the commands that match what has been typed so far."""
    word, space, _ = line.partition(" ")
    typed = word + space
    usages = [usage for usage in HELP if word and f"{usage} ".startswith(typed)]
    if len(usages) > 5:
        return "  ".join(usage.split()[0] for usage in usages)
    return "\n".join(columns([(usage, HELP[usage]) for usage in usages]))


def with_slash_commands(text: str) -> str:
    """Rewrite shell commands such as `gitteam run` as the app's own, such as /run."""
    return re.sub(rf"`gitteam (?:task )?((?:{'|'.join(COMMANDS)})\b[^`]*)`", r"/\1", text)


@dataclass(frozen=True)
class InputTarget:
    """Says where plain text goes: to a member, to an action item, or else to a new run."""

    label: str
    placeholder: str
    member: str | None = None
    item: ActionItem | None = None


def target_of(item: ActionItem) -> InputTarget:
    name = item.task_id
    label, placeholder = {
        "proposal": ("plan", _DECIDE),
        "question": (f"answer {name}", "Type your answer"),
        "access": (f"allow {name}", "Type yes or no"),
        "parked": (f"retry {name}", "Type y to retry, c to cancel, l to leave it, or a note"),
        "budget": ("budget", "Type a higher budget, or n"),
    }.get(item.kind, (f"decide {name}", _DECIDE))
    return InputTarget(label, placeholder, item=item)


def input_target(selection: SelectedRow, status: TeamStatus, running: bool) -> InputTarget:
    name = selection.name
    item = status.action_items.get(name) if selection.kind in ("task", "request") else None
    if status.lead_question and selection.kind == "home":
        item = status.action_items[LEAD]
    if selection == PLAN:
        return InputTarget("plan", _DECIDE, item=status.action_items.get(None))
    if item and item.kind not in ("parked", "checkout"):
        return target_of(item)
    if selection.kind == "member":
        return InputTarget(name, f"Talk to {name}", member=name)
    retry = f"/retry {name} or /cancel {name}" if item and item.kind == "parked" else ""
    if running:
        return InputTarget(LEAD, retry or "Talk to the lead, or @name a teammate", member=LEAD)
    return InputTarget("goal", retry or "What should the team build?")
