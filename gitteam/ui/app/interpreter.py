"""Works out what typed text means, for both the app and the terminal of `gitteam run`."""

import difflib
import shlex
from collections.abc import Collection, Mapping

from gitteam.errors import GitteamError, Refused
from gitteam.text import one_line
from gitteam.ui.app.prompt import COMMANDS, InputTarget, parse_command
from gitteam.ui.app.undo import undo_last_run
from gitteam.ui.team_status import ActionItem, TeamStatus
from gitteam.ui.user_commands import UserCommands

YES = ("y", "yes", "ok", "approve")
NO = ("n", "no", "reject")
RETRY, CANCEL, LEAVE = ("r", "retry"), ("c", "cancel"), ("l", "leave")
_SHORT_FORMS = {"s": "show", "e": "edit", "d": "diff", "h": "help", "?": "help", "q": "quit"}
_ONLY_LOOK = ("show", "diff", "status", "help")
_LONGEST_SLIP = 3
"""A reply of at most this many characters is a slip of the hand, and no feedback."""


def as_command(
    line: str, target: InputTarget, status: TeamStatus, commands: Mapping[str, str] = COMMANDS
) -> tuple[str, list[str]] | None:
    """Return the name and arguments of the command in `line`, or None if it is plain text."""
    first, *others = line.split()
    # A path, such as /usr/bin/python, is text.
    if first.startswith("/") and "/" not in first[1:]:
        return parse_command(line, commands)
    if first == "gitteam" and (command := _from_shell_command(line, commands)):
        return parse_command(command, commands)
    if not (target.item or target.member) or first.startswith("@"):
        return None
    word = first.lower()
    name = _SHORT_FORMS.get(word, word)
    names_a_task = len(others) == 1 and others[0] in status.tasks
    if name in commands and names_a_task and name in (*_ONLY_LOOK, "edit"):
        return parse_command(f"/{name} {others[0]}", commands)
    if not target.item or target.item.kind == "question" or _is_choice(line, target.item):
        return None
    # At a decision any other text would reject, so whatever may be meant as a command is one.
    if line in status.tasks:
        return "show", [line]
    takes_task = name in (*_ONLY_LOOK, "edit") and len(others) == 1
    if name in commands and (not others or names_a_task or takes_task):
        return parse_command(" ".join([f"/{name}", *others]), commands)
    if name in _ONLY_LOOK and all(other.strip(",") in status.tasks for other in others):
        raise GitteamError(f"Write it as {commands.get(name, name)}")
    if not others or names_a_task:
        _refuse_typo(line, commands)
    return None


def _from_shell_command(line: str, commands: Mapping[str, str]) -> str | None:
    """Rewrite a command as gitteam prints it, such as `gitteam task retry csv`."""
    try:
        words = shlex.split(line.removeprefix("gitteam").strip().removeprefix("task "))
    except ValueError:
        words = line.split()[1:]
    if not words or words[0] not in commands:
        return None
    return "/" + " ".join(word for word in words if word not in ("-m", "--message"))


def _is_choice(line: str, item: ActionItem) -> bool:
    choices = {"parked": (*RETRY, *CANCEL, *LEAVE), "budget": LEAVE}.get(item.kind, ())
    is_amount = item.kind == "budget" and line.removeprefix("$")[:1].isdigit()
    return is_amount or as_choice(line) in (*YES, *NO, *choices)


def _refuse_typo(line: str, commands: Mapping[str, str]) -> None:
    word = line.split()[0].lower()
    nearest = difflib.get_close_matches(word[:50], [*commands, "yes", "no"], n=1, cutoff=0.74)
    if nearest or len(line) <= _LONGEST_SLIP:
        guess = f"Did you mean `{nearest[0]}`? " if nearest else ""
        raise GitteamError(
            f"`{one_line(line)}` is no command, and nothing was decided.",
            f"{guess}To send it as your reply, write a sentence.",
        )


def as_choice(line: str) -> str:
    return line.lower().rstrip(".!")


def entries_in(text: str, task_ids: Collection[str]) -> list[str]:
    """Split off a command such as `show csv` from lines that were typed right after it."""
    first, _, rest = text.strip().partition("\n")
    name, _, task = first.strip().removeprefix("/").partition(" ")
    is_command = task in task_ids or first.strip() in ("show", f"/{name}")
    if rest and name in _ONLY_LOOK and is_command:
        return [first.strip(), *entries_in(rest, task_ids)]
    return [text.strip()] if text.strip() else []


class TypedCommands(UserCommands):
    """Adds plain text, whose meaning depends on the prompt at which it was typed."""

    def send_text(self, line: str, target: InputTarget, status: TeamStatus) -> str:
        if line.startswith("@"):
            name, *text = line.split(maxsplit=1)
            if not text:
                raise GitteamError("Write it as @NAME TEXT")
            return self.say(name[1:].rstrip(",:"), text[0])
        if target.item:
            return self._reply(line, target.item, status)
        assert target.member
        if as_choice(line) in ("y", "n"):
            raise Refused("Not sent: nothing was asked.", f"To mail it: @{target.member} {line}")
        return self.say(target.member, line)

    def undo(self, word: str = "") -> str:
        if as_choice(word) in YES:
            return undo_last_run(self._paths, confirmed=True)
        listing = undo_last_run(self._paths, confirmed=False)
        has_commits = "\n" in listing
        return f"{listing}\nType /undo yes to take them back." if has_commits else listing

    def _reply(self, line: str, item: ActionItem, status: TeamStatus) -> str:
        if item not in status.action_items.values():
            raise Refused("What you were replying to has changed.", "Nothing was sent.")
        task, word = item.task_id or "", as_choice(line)
        if item.kind == "question":
            return self.answer(task, line)
        if word in YES:
            return self.approve(task)
        return self.reject(task, "" if word in NO else line)
