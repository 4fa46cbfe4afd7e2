"""Parses hook settings, in Claude Code's nested form or in a flat one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gitteam.roles.tool_names import canonical_name
from gitteam.text import did_you_mean

TOOL_EVENTS = ("PreToolUse", "PostToolUse")
EVENTS = ("TaskCreated", "TaskCompleted", "TeammateIdle", *TOOL_EVENTS)
DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True, kw_only=True)
class Hook:
    event: str
    command: str
    source: str
    matcher: str = ""
    timeout: float = DEFAULT_TIMEOUT

    def __str__(self) -> str:
        trigger = f"{self.event}({self.matcher})" if self.matcher else self.event
        return f"{trigger}: {self.command}  [{self.source}]"

    def matches(self, tool: str) -> bool:
        if self.event not in TOOL_EVENTS or self.matcher in ("", "*"):
            return True
        if re.fullmatch(r"[\w\s,|-]+", self.matcher):
            names = [name.strip() for name in re.split("[|,]", self.matcher)]
            return tool in names or tool in map(canonical_name, names)
        return bool(re.search(self.matcher, tool))


def parse_hooks(written: Any, source: str) -> tuple[list[Hook], list[str]]:
    """Parse the value of a `hooks` setting. Return the valid hooks and the problems found."""
    if not isinstance(written, dict):
        return [], [f"{source}: `hooks` should map events to lists of hooks."]
    hooks, problems = [], []
    for event, groups in written.items():
        if event not in EVENTS:
            nearest = did_you_mean(event, EVENTS)
            problems.append(f"{source}: {event} hooks do not run in gitteam. {nearest}".strip())
            continue
        for entry in _flatten(groups):
            try:
                hooks.append(_parse_hook(event, entry, source))
            except ValueError as error:
                problems.append(f"{source}: a {event} hook is left out: {error}.")
    return hooks, problems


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


def _parse_hook(event: str, entry: dict[str, Any], source: str) -> Hook:
    if entry.get("type", "command") != "command":
        raise ValueError(f"its type is `{entry['type']}`, and only `command` hooks run")
    command, matcher = entry.get("command"), entry.get("matcher") or ""
    if not isinstance(command, str) or not command.strip():
        raise ValueError("it needs a `command`")
    try:
        timeout = float(entry.get("timeout", DEFAULT_TIMEOUT))
    except (TypeError, ValueError):
        timeout = 0
    if not 0 < timeout < float("inf"):
        raise ValueError("its `timeout` should be a number of seconds above 0")
    try:
        re.compile("" if matcher == "*" else matcher)
    except (re.error, TypeError) as error:
        raise ValueError(f"its `matcher` is not a regular expression ({error})") from None
    return Hook(event=event, command=command, source=source, matcher=matcher, timeout=timeout)
