"""Parses permission rules such as `Bash(git push *)` and `Read(./.env)`, and matches calls."""

import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from gitteam.errors import GitteamError
from gitteam.guards.calls import READING_TOOLS, WRITING_TOOLS, Call
from gitteam.guards.settings import Source
from gitteam.guards.shell import command_matches, line_matches, spellings
from gitteam.roles.tool_names import RUN_WITHOUT_CHANGE, SHELL_TOOLS, canonical_name
from gitteam.roles.user_folder import user_path
from gitteam.workspace.reading.globs import any_glob

Kind = Literal["deny", "ask", "allow", "if"]

_RULE = re.compile(r"([^()]*[^()\s])\s*+(?:\((.*)\))?", re.DOTALL)
_PARAMETER = re.compile(r"([\w-]+)\s*:\s*(.*)", re.DOTALL)
_FILE_TOOLS = (*READING_TOOLS, *WRITING_TOOLS)


@dataclass(frozen=True, kw_only=True)
class Rule:
    text: str
    kind: Kind
    source: Source
    tool: str
    """This may be a glob."""
    pattern: str
    """The text in the brackets, or `*` if there is none."""
    covers: Callable[[str], bool]
    """Tests an absolute path against the pattern of a file tool's rule."""

    def __str__(self) -> str:
        return f"{self.kind} {self.text}  [{self.source.name}]"

    def names(self, tool: str) -> bool:
        """Tell whether the rule is about this tool. `Edit` stands for every tool that writes."""
        if tool in WRITING_TOOLS and self.tool == "Edit":
            return True
        # So does `Write` with a path, except in a hook's `if`.
        if tool in WRITING_TOOLS and self.tool == "Write" and self.pattern != "*":
            return tool == "Write" or self.kind != "if"
        return names_tool(self.tool, tool)

    def matches(self, call: Call) -> bool:
        if self.tool in _FILE_TOOLS and (paths := self._paths_of(call)):
            # A link is allowed only if its target is too, and restricted if either is.
            enough = all if self.kind == "allow" else any
            if enough(map(self.covers, paths)):
                return True
        if not self.names(call.tool):
            return False
        if self.pattern == "*" or self._matches_parameter(call):
            return True
        return self.tool not in _FILE_TOOLS and self._matches_subject(call)

    def _paths_of(self, call: Call) -> frozenset[str]:
        if self.kind in ("allow", "if"):
            return call.reads | call.writes if self.names(call.tool) else frozenset()
        if self.tool in WRITING_TOOLS:
            return call.writes
        return call.reads if self.hides_files else frozenset()

    @property
    def hides_files(self) -> bool:
        return self.tool == "Read" or (self.tool in READING_TOOLS and self.pattern != "*")

    def _matches_parameter(self, call: Call) -> bool:
        """Match the form `Agent(isolation:worktree)`."""
        if not (found := _PARAMETER.fullmatch(self.pattern)) or found[1] not in call.arguments:
            return False
        value = call.arguments[found[1]]
        return fnmatchcase(value if isinstance(value, str) else json.dumps(value), found[2])

    def _matches_subject(self, call: Call) -> bool:
        arguments = call.arguments
        match call.tool:
            case tool if tool in SHELL_TOOLS:
                if line_matches(str(arguments.get("command", "")), self.pattern):
                    return True
                commands = call.commands
                if self.kind != "allow":  # To allow `git` is not to allow `./tools/git`.
                    commands = tuple(form for words in commands for form in spellings(words))
                return any(command_matches(words, self.pattern) for words in commands)
            case "Agent":
                return self.matches_name(str(arguments.get("subagent_type", "general-purpose")))
            case "Skill":
                return self.matches_name(f"{arguments.get('skill')} {arguments.get('args', '')}")
            case "WebFetch" if self.pattern.startswith("domain:"):
                host = urlsplit(str(arguments.get("url"))).hostname or ""
                return fnmatchcase(host.rstrip("."), self.domain)
        # A restriction that cannot be understood is taken to cover every call of its tool.
        return self.kind != "allow" and not _PARAMETER.fullmatch(self.pattern)

    def matches_name(self, name: str) -> bool:
        """Match the name of a subagent or a skill, which may be followed by arguments."""
        words, patterns = name.lower().split(), self.pattern.lower().split(",")
        forms = (words, words[:1])
        return any(command_matches(form, each.strip()) for each in patterns for form in forms)

    @property
    def domain(self) -> str:
        return self.pattern.removeprefix("domain:").lower().rstrip(".")


def names_tool(written: str, tool: str) -> bool:
    """Match a tool against a name, a glob, or the name of its MCP server."""
    if tool == RUN_WITHOUT_CHANGE and names_tool(written, "Bash"):
        return True
    is_server = written.startswith("mcp__") and tool.startswith(f"{written}__")
    return is_server or fnmatchcase(tool, written)


def parse_rule(text: str, kind: Kind, source: Source, checkout: Path) -> Rule:
    if not (found := _RULE.fullmatch(text.strip())):
        raise GitteamError(
            f"{source.name}: `{text}` is not a permission rule.",
            "Write `Tool` or `Tool(pattern)`.",
        )
    tool = canonical_name(found[1]) or found[1]
    pattern = re.sub(r"\\([()])", r"\1", found[2] or "").replace("\u00a0", " ").strip()
    if pattern in ("", "domain:*"):
        pattern = "*"
    try:
        covers = _path_test(pattern if tool in _FILE_TOOLS else "*", kind, source, checkout)
    except GitteamError as error:
        raise GitteamError(f"{source.name}: `{text}`: {error.problem}", "Correct it.") from None
    return Rule(text=text, kind=kind, source=source, tool=tool, pattern=pattern, covers=covers)


def _path_test(pattern: str, kind: Kind, source: Source, checkout: Path) -> Callable[[str], bool]:
    """Read `//x` as absolute, `~/x` as in the home folder, and the rest as gitignore patterns."""
    base = checkout / source.folder
    if pattern.startswith("//"):
        base, pattern = Path("/"), pattern[1:]
    elif pattern.startswith("~/"):
        base, pattern = Path.home(), pattern[1:]
    elif pattern.startswith("/") and source.scope == "user" and not source.plugin:
        base = user_path(".claude")
    elif kind in ("deny", "ask"):
        # Like Claude Code, take `keys/**` to mean a folder of that name at any depth.
        pattern = re.sub(r"^([^/]+)/\*\*$", r"**/\1/**", pattern.removeprefix("./"))
    folder, matches = _folded(f"{base}/".replace("//", "/")), any_glob([_folded(pattern)])

    def covers(path: str) -> bool:
        path = _folded(path)
        if not path.startswith(folder):
            return False
        inside = path.removeprefix(folder)
        # The second test finds a folder all of whose files are covered.
        return matches(inside) or matches(f"{inside}/\0")

    return covers


def _folded(path: str) -> str:
    """On some file systems, another letter case or Unicode form names the same file."""
    return unicodedata.normalize("NFC", path).lower()
