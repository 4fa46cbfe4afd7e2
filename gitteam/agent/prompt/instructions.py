"""Reads CLAUDE.md or AGENTS.md, with the files that it imports."""

import posixpath
import re
from collections.abc import Iterator

from gitteam.agent.prompt.project_files import ProjectFiles
from gitteam.text import clipped

LONGEST_INSTRUCTIONS = 100_000
DEEPEST_IMPORT = 5
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*[\w-])")


def project_instructions(files: ProjectFiles) -> str:
    seen: set[str] = set()

    def sections(path: str, depth: int = 0) -> Iterator[str]:
        if path in seen or (text := files.read(path, may_be_ignored=depth == 0)) is None:
            return
        seen.add(path)
        yield f"# Project instructions from {path}\n\n{text.strip()}"
        if depth == DEEPEST_IMPORT:
            return
        for name in _IMPORT.findall(_CODE.sub("", text)):
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            yield from sections(imported, depth + 1)

    found = [*sections("CLAUDE.md"), *sections(".claude/CLAUDE.md")] or [*sections("AGENTS.md")]
    return clipped("\n\n".join(found), LONGEST_INSTRUCTIONS)
