"""Parses hook settings, in Claude Code's nested form or in a flat one."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gitteam.errors import GitteamError
from gitteam.guards.calls import Call
from gitteam.guards.hooks.scripts import Scripts
from gitteam.guards.rules import Rule, parse_rule
from gitteam.guards.settings import Source
from gitteam.roles.tool_names import RUN_WITHOUT_CHANGE, canonical_name
from gitteam.text import did_you_mean, one_line

TOOL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
_ENDING_EVENTS = ("Stop", "SubagentStop", "TeammateIdle")
_BLOCKING_EVENTS = (
    *("PreToolUse", "PermissionRequest", "PostToolBatch", "UserPromptSubmit"),
    *("TaskCreated", "TaskCompleted", *_ENDING_EVENTS),
)
EVENTS = (*_BLOCKING_EVENTS, "PostToolUse", "PostToolUseFailure")
# These cannot hold an agent back, or are about something that gitteam never does.
_UNUSED_EVENTS = (
    *("ConfigChange", "CwdChanged", "DirectoryAdded", "Elicitation", "ElicitationResult"),
    *("FileChanged", "InstructionsLoaded", "MessageDisplay", "Notification", "PermissionDenied"),
    *("PostCompact", "PostModelSwitch", "PreCompact", "PreModelSwitch", "SessionEnd"),
    *("SessionStart", "Setup", "StopFailure", "SubagentStart", "UserPromptExpansion"),
    *("WorktreeCreate", "WorktreeRemove"),
)
_FIELDS = (
    *("type", "command", "args", "if", "matcher", "timeout", "shell", "async", "asyncRewake"),
    *("once", "onFailure", "statusMessage"),
)
_NOTIFIERS = re.compile(
    r"\b(afplay|aplay|canberra-gtk-play|espeak|ffplay|mpg123|notify-send|ntfy|osascript|paplay"
    r"|pw-play|spd-say|terminal-notifier|SoundPlayer|[Bb]eep)\b|(^|[;&|]\s*)say ",
    re.MULTILINE,
)
_WAYS_TO_BLOCK = re.compile(r"""exit\W*2\b|[dD]ecision|["']continue\b""", re.IGNORECASE)
DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True, kw_only=True)
class Hook:
    event: str
    command: str
    """A line of shell. A hook's `args` are quoted into it."""
    source: Source
    matcher: str = ""
    condition: Rule | None = None
    timeout: float = DEFAULT_TIMEOUT
    is_async: bool = False
    """Its answer decides nothing."""
    once: bool = False
    blocks_on_failure: bool = False
    scripts: Scripts = field(default_factory=Scripts)
    problem: str = ""
    """Why it cannot run, if it cannot."""

    def __str__(self) -> str:
        trigger = self.condition.text if self.condition else self.matcher
        event = f"{self.event}({trigger})" if trigger else self.event
        return f"{event}: {self.command}  [{self.source.name}]"

    @property
    def name(self) -> str:
        return f"The {self.event} hook `{one_line(self.command, 200)}` in {self.source.name}"

    @property
    def is_guard(self) -> bool:
        """Whether it may be there to hold an agent back, so that it must not be skipped."""
        if self.event not in _BLOCKING_EVENTS or self.is_async:
            return False
        text = f"{self.command}\n{self.scripts.text}"
        asks_a_model = self.command.startswith(("prompt: ", "agent: "))
        if self.blocks_on_failure or asks_a_model or _WAYS_TO_BLOCK.search(text):
            return True
        if _NOTIFIERS.search(text):
            return False
        is_personal = self.source.scope == "user" and self.event in _ENDING_EVENTS
        return bool(self.scripts.missing) or not is_personal

    def matches(self, name: str) -> bool:
        """Match the name of the tool or, for SubagentStop, of the subagent's role."""
        if name == RUN_WITHOUT_CHANGE and self.matches("Bash"):
            return True
        if self.condition and not (self.event in TOOL_EVENTS and self.condition.names(name)):
            return False
        if self.event not in (*TOOL_EVENTS, "SubagentStop") or self.matcher in ("", "*"):
            return True
        if re.fullmatch(r"[\w\s,|-]+", self.matcher):
            names = [each.strip() for each in re.split("[|,]", self.matcher)]
            return name.lower() in map(str.lower, names) or name in map(canonical_name, names)
        return bool(re.search(self.matcher, name))

    def applies_to(self, call: Call) -> bool:
        """Test the `if`. A command that is only known when it runs may be anything."""
        if not self.condition or self.condition.matches(call):
            return True
        return any(words[0].startswith("$") for words in call.commands)


def parse_hooks(written: Any, source: Source, checkout: Path) -> tuple[list[Hook], list[str]]:
    """Parse the value of a `hooks` setting. Also return warnings of what in it has no effect."""
    if not isinstance(written, dict):
        raise GitteamError(f"{source.name}: `hooks` should map events to lists.", "Correct it.")
    hooks, warnings = [], []
    for event, groups in written.items():
        if event not in EVENTS:
            if event not in _UNUSED_EVENTS:
                nearest = did_you_mean(event, EVENTS)
                warnings.append(f"{source.name}: there is no event {event}. {nearest}".strip())
            continue
        for entry in _flatten(groups):
            hook = _parse_hook(event, entry, source, checkout)
            hooks.append(hook)
            if not hook.problem and (unknown := [key for key in entry if key not in _FIELDS]):
                warnings.append(f"{hook.name} has the unknown field `{unknown[0]}`.")
    return hooks, warnings


def _flatten(groups: Any) -> Iterator[dict[str, Any]]:
    """Yield one dict per hook. A nested hook inherits the matcher of its group."""
    for group in groups if isinstance(groups, list) else [groups]:
        if not isinstance(group, dict):
            yield {"command": group}
        elif "hooks" in group:
            for entry in _flatten(group["hooks"]):
                yield {"matcher": group.get("matcher"), **entry}
        else:
            yield group


def _parse_hook(event: str, entry: dict[str, Any], source: Source, checkout: Path) -> Hook:
    """A hook that cannot run is kept, with its problem, so that it can stop what it guards."""
    kind = entry.get("type", "command")
    subject = next((entry[key] for key in ("command", "prompt", "url", "tool") if key in entry), "")
    hook = Hook(
        event=event,
        command=str(subject) if kind == "command" else f"{kind}: {subject}",
        source=source,
        is_async=_is_on(entry.get("async")) and not _is_on(entry.get("asyncRewake")),
        once=_is_on(entry.get("once")) and source.name.startswith("skill "),
        blocks_on_failure=entry.get("onFailure") == "block",
    )
    try:
        hook = replace(hook, matcher=_matcher(entry.get("matcher") or ""))
        if condition := entry.get("if"):
            hook = replace(hook, condition=parse_rule(str(condition), "if", source, checkout))
        return replace(hook, command=_command(entry), timeout=_timeout(entry))
    except ValueError as error:
        return replace(hook, problem=str(error))
    except GitteamError:
        return replace(hook, problem="its `if` is not a permission rule")


def _command(entry: dict[str, Any]) -> str:
    if (kind := entry.get("type", "command")) != "command":
        raise ValueError(f"its type is `{kind}`, and gitteam runs only `command` hooks")
    command, arguments = entry.get("command"), entry.get("args")
    if not isinstance(command, str) or not command.strip():
        raise ValueError("it needs a `command`")
    if arguments is None:
        if (shell := entry.get("shell", "bash")) != "bash":
            raise ValueError(f"its `shell` is `{shell}`, and gitteam has only `bash`")
        return command
    if not isinstance(arguments, list):
        raise ValueError("its `args` should be a list")
    return " ".join(_quoted(str(word)) for word in (command, *arguments))


def _quoted(word: str) -> str:
    """Quote a word for the shell, so that only Claude Code's placeholders are filled in."""
    parts = re.split(r"(\$\{CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT)\})", word)
    quoted = (f'"{part}"' if i % 2 else shlex.quote(part) for i, part in enumerate(parts) if part)
    return "".join(quoted) or "''"


def _matcher(matcher: Any) -> str:
    try:
        re.compile("" if matcher == "*" else matcher)
    except (re.error, TypeError) as error:
        raise ValueError(f"its `matcher` is not a regular expression ({error})") from None
    return str(matcher)


def _timeout(entry: dict[str, Any]) -> float:
    try:
        timeout = DEFAULT_TIMEOUT if entry.get("timeout") is None else float(entry["timeout"])
    except (TypeError, ValueError):
        timeout = 0
    if not 0 < timeout < float("inf"):
        raise ValueError("its `timeout` should be a number of seconds above 0")
    return timeout


def _is_on(value: Any) -> bool:
    """In front matter, every value is text."""
    return str(value).lower() == "true"
