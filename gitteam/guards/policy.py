"""Decides whether the permission rules let an agent make a call."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gitteam.guards.calls import WRITING_TOOLS, Call
from gitteam.guards.rules import Rule
from gitteam.guards.shell import parse_line
from gitteam.roles.tool_names import SHELL_TOOLS

# Claude Code runs these without asking.
_READ_ONLY_COMMANDS = (
    *("cat", "cd", "diff", "du", "echo", "grep", "head", "ls", "pwd", "stat", "tail", "wc"),
    *("which", "git diff", "git log", "git show", "git status"),
)


@dataclass(frozen=True)
class Policy:
    checkout: Path = Path("/")
    restrictions: tuple[Rule, ...] = ()
    """The `deny` and `ask` rules."""
    allowed: tuple[Rule, ...] = ()
    only_allowed: str = ""
    """Names the settings file, if any, that refuses every call which would need a question."""

    def with_rules(self, rules: list[Rule]) -> "Policy":
        return replace(self, restrictions=(*self.restrictions, *rules))

    def rules_for(self, tool: str) -> Iterator[Rule]:
        return (rule for rule in self.restrictions if rule.names(tool))

    def removes(self, tool: str) -> bool:
        return any(rule.kind == "deny" and rule.pattern == "*" for rule in self.rules_for(tool))

    def denies_name(self, tool: str, name: str) -> bool:
        return any(rule.kind == "deny" and rule.matches_name(name) for rule in self.rules_for(tool))

    @property
    def hides_files(self) -> bool:
        return any(rule.hides_files for rule in self.restrictions)

    def is_hidden(self, path: str) -> bool:
        """Tell whether a rule forbids reading the file at `path`, relative to the root."""
        absolute = str(self.checkout / path)
        return any(rule.hides_files and rule.covers(absolute) for rule in self.restrictions)

    def restriction(self, call: Call) -> Rule | None:
        """Return a rule that the call breaks. `deny` wins over `ask`."""
        broken = (rule for rule in self.restrictions if rule.matches(call))
        return min(broken, key=lambda rule: rule.kind != "deny", default=None)

    def denial(self, call: Call, *, essential: bool) -> Rule | None:
        """A tool that the work cannot end without is bound only by rules about reading files."""
        for rule in self.restrictions:
            is_binding = rule.hides_files if essential else rule.kind == "deny"
            if is_binding and rule.matches(call):
                return rule
        return None

    def would_ask(self, call: Call) -> bool:
        """Tell whether Claude Code would ask a person before it made this call."""
        if call.tool not in SHELL_TOOLS:
            needs_consent = call.tool in WRITING_TOOLS or call.tool.startswith(("mcp__", "Web"))
            return needs_consent and not self._is_allowed(call)
        if any(rule.names(call.tool) and rule.pattern == "*" for rule in self.allowed):
            return False
        line = parse_line(str(call.arguments.get("command", "")))
        return not line.is_plain or not all(
            {words[0], " ".join(words[:2])}.intersection(_READ_ONLY_COMMANDS)
            or self._is_allowed(Call(call.tool, {}, (words,)))
            for words in line.commands
        )

    def _is_allowed(self, call: Call) -> bool:
        return any(rule.matches(call) for rule in self.allowed)
