"""Reads the project's instruction files: those for all work, and those for certain paths."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from gitteam.agent.prompt.project_text import ProjectText
from gitteam.errors import GitteamError
from gitteam.roles.front_matter import split_front_matter
from gitteam.text import clipped
from gitteam.workspace.reading.globs import any_glob, split_globs

LONGEST_INSTRUCTIONS = 100_000
DEEPEST_IMPORT = 5
_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*[\w-])")
_ALSO_AGENTS_MD = "The project also has instructions in AGENTS.md. Read it before you change files."


class _Rule(NamedTuple):
    path: str
    applies_to: Callable[[str], bool] | None
    """None if it applies to all work in its folder."""


class Instructions:
    """Gives each file as a map from its text to its path, so that a copy or link counts once."""

    def __init__(self, project: ProjectText) -> None:
        self._read = cache(project.read)
        self._project = project
        self._rules_in = cache(self._find_rules)

    def general(self) -> str:
        """Return what applies to all work. It is the same for every agent."""
        sections = [section(path, text) for text, path in self._general.items()]
        if self._with_imports(["AGENTS.md"]).keys() - self._general.keys():
            sections.append(_ALSO_AGENTS_MD)
        return clipped("\n\n".join(sections), LONGEST_INSTRUCTIONS)

    def for_paths(self, paths: Iterable[str]) -> dict[str, str]:
        """Return what else applies to these files or folders, the outermost first."""
        names = []
        for path in map(PurePosixPath, paths):
            for folder in (*reversed(path.parents), path):
                if folder.parts:
                    own = (*_CLAUDE_FILES, "CLAUDE.local.md", "AGENTS.md")
                    names += [str(folder / name) for name in own]
                inside = str(path.relative_to(folder))
                rules = self._rules_in(folder)
                names += [r.path for r in rules if not r.applies_to or r.applies_to(inside)]
        found = self._with_imports(names)
        return {text: path for text, path in found.items() if text not in self._general}

    def above(self, paths: Iterable[str], name: str) -> dict[str, str]:
        """Return the files called `name` in the folders that hold these, the outermost first."""
        folders = (folder for path in paths for folder in reversed(PurePosixPath(path).parents))
        return self._with_imports(str(folder / name) for folder in folders)

    @cached_property
    def _general(self) -> dict[str, str]:
        main = self._with_imports(_CLAUDE_FILES) or self._with_imports(["AGENTS.md"])
        rules = (rule.path for rule in self._rules_in(PurePosixPath()) if not rule.applies_to)
        others = self._with_imports(["CLAUDE.local.md", *rules, ".github/copilot-instructions.md"])
        return main | {text: path for text, path in others.items() if text not in main}

    def _with_imports(self, paths: Iterable[str]) -> dict[str, str]:
        found: dict[str, str] = {}

        def add(path: str, depth: int) -> None:
            text = (self._read(path, may_be_ignored=depth == 0) or "").strip()
            if not text or text in found:
                return
            found[text] = path
            for name in _IMPORT.findall(_CODE.sub("", text)) if depth < DEEPEST_IMPORT else ():
                add(posixpath.normpath(posixpath.join(posixpath.dirname(path), name)), depth + 1)

        for path in dict.fromkeys(paths):
            add(path, 0)
        return found

    def _find_rules(self, folder: PurePosixPath) -> list[_Rule]:
        rules = list(self._rules(str(folder / ".claude/rules"), ".md", "paths"))
        if not folder.parts:
            # Copilot applies a file without `applyTo` only when a person attaches it.
            copilot = self._rules(".github/instructions", ".instructions.md", "applyTo")
            rules += [rule for rule in copilot if rule.applies_to]
        return rules

    def _rules(self, folder: str, ending: str, key: str) -> Iterator[_Rule]:
        for path in self._project.files.files_under(folder):
            if path.endswith(ending) and (text := self._read(path, may_be_ignored=True)):
                fields = split_front_matter(text, [key])[0] or {}
                yield _Rule(path, _path_test(fields.get(key)))


def section(path: str, text: str) -> str:
    return f"# Project instructions from {path}\n\n{clipped(text, LONGEST_INSTRUCTIONS)}"


def _path_test(written: Any) -> Callable[[str], bool] | None:
    """Read a list of globs, or one string of them. If that is not valid, match every path."""
    if not written:
        return None
    if not isinstance(written, list):
        listed = str(written).removeprefix("[").removesuffix("]")
        written = [glob.strip("\"'") for glob in split_globs(listed)]
    try:
        return any_glob(map(str, written))
    except GitteamError:
        return lambda _: True
