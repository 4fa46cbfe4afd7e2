"""The Write and Edit tools."""

import asyncio
import re
from collections import Counter
from difflib import SequenceMatcher
from functools import partial
from itertools import islice
from typing import Any

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.agent.tools.file_text import (
    UNDECODABLE,
    as_shown,
    file_text,
    in_format_of,
    is_utf8,
    usual_line_end,
)
from gitteam.errors import GitteamError
from gitteam.text import plural
from gitteam.workspace.base import PathRefused, Workspace

_MOST_PLACES = 10_000
_LONG_TEXT = 4_000
_MOST_WORDS_IN_A_HINT = 200


class WriteArguments(BaseModel):
    file_path: str
    content: str


class EditArguments(BaseModel):
    file_path: str
    old_string: str = Field(min_length=1)
    new_string: str
    replace_all: bool = False


def editing_tools(workspace: Workspace) -> list[Tool[Any]]:
    return [
        Tool(
            "Write",
            "Create or replace a whole file, and any missing folders.",
            WriteArguments,
            partial(_write, workspace),
            repeatable=True,
            writes=True,
        ),
        Tool(
            "Edit",
            "Replace exact text in a file. old_string must occur once, unless replace_all; "
            "keep its indentation and leave out Read's line numbers.",
            EditArguments,
            partial(_edit, workspace),
            writes=True,
        ),
    ]


async def _write(workspace: Workspace, arguments: WriteArguments) -> ToolResult:
    path = arguments.file_path
    try:
        stored = file_text(path, await workspace.read(path))
    except PathRefused:
        stored = ""  # It is a new file, or else writing it fails for the same reason.
    if not is_utf8(stored):
        raise GitteamError(
            f"{path} is not UTF-8, and Write would change its encoding.",
            "Use Edit, which keeps its other bytes. To make it UTF-8, delete it first.",
        )
    content = await asyncio.to_thread(in_format_of, stored, arguments.content)
    await workspace.write(path, content.encode())
    if content == arguments.content:
        return ToolResult(f"Wrote {path}.")
    return ToolResult(f"Wrote {path}, with the line ends and byte order mark that it had.")


async def _edit(workspace: Workspace, arguments: EditArguments) -> ToolResult:
    text = file_text(arguments.file_path, await workspace.read(arguments.file_path))
    text, count = await asyncio.to_thread(_edited, text, arguments)
    await workspace.write(arguments.file_path, text.encode(errors="surrogateescape"))
    return ToolResult(f"Edited {arguments.file_path} in {plural(count, 'place')}.")


def _edited(text: str, arguments: EditArguments) -> tuple[str, int]:
    old, new = as_shown(arguments.old_string), as_shown(arguments.new_string)
    if old == new:
        raise GitteamError("old_string and new_string are the same.")
    pattern = _pattern_for(old, text)
    starts = [match.start() for match in islice(pattern.finditer(text), _MOST_PLACES + 1)]
    if not starts:
        raise GitteamError(f"old_string is not in {arguments.file_path}.", _hint(text, old))
    if len(starts) > 1 and not arguments.replace_all:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts[:10])
        times = f"over {_MOST_PLACES:,}" if len(starts) > _MOST_PLACES else len(starts)
        raise GitteamError(
            f"old_string occurs {times} times in {arguments.file_path} (lines {lines}).",
            "Add the text around the one you mean, or set replace_all.",
        )
    if len(starts) > _MOST_PLACES:
        raise GitteamError(f"Edit changes at most {_MOST_PLACES:,} places.", "Use Bash.")
    edited, count = pattern.subn(partial(_replacement, old, new, usual_line_end(text)), text)
    if not is_utf8(text) and _non_ascii(edited) - _non_ascii(text):
        raise GitteamError(
            f"{arguments.file_path} is not UTF-8, so only ASCII text can be added to it.",
            "Leave each \ufffd where it is. Write other characters as escapes, or use Bash to "
            "write them in the file's own encoding.",
        )
    return edited, count


def _non_ascii(text: str) -> Counter[str]:
    return Counter(found[0] for found in re.finditer(r"[^\0-\x7f]", text))


def _pattern_for(old: str, text: str) -> re.Pattern[str]:
    """Match `old` as the file stores it. Where it can, this is plain text, which is quickest."""
    crlf = text.count("\r\n")
    line_end = r"\r?\n"
    if crlf == 0:
        line_end = r"\n"
    elif crlf == text.count("\n"):
        line_end = r"\r\n"
    regex = re.escape(old).replace("\\\n", line_end)
    return re.compile(regex.replace("\ufffd", f"(?:\ufffd|{UNDECODABLE})"))


def _replacement(old: str, new: str, usual: str, match: re.Match[str]) -> str:
    """Return `new` with the file's line ends, and the file's own bytes where it repeats `old`."""
    text = match.string
    line_end = text.find("\n", match.start(), match.end() + _LONG_TEXT)
    newline = usual if line_end < 0 else usual_line_end(text[max(line_end - 1, 0) : line_end + 1])
    if match[0] == old:
        return new.replace("\n", newline)
    # Comparing takes quadratic time, so a long text is compared by lines, not by characters.
    unit = r"[^\n]*\n|.+" if len(old) + len(new) > _LONG_TEXT else r"\r\n|."
    stored, before, after = (re.findall(unit, each, re.DOTALL) for each in (match[0], old, new))
    return "".join(
        "".join(stored[i:j]) if tag == "equal" else "".join(after[k:m]).replace("\n", newline)
        for tag, i, j, k, m in SequenceMatcher(None, before, after).get_opcodes()
    )


def _hint(text: str, old: str) -> str:
    words = old.split()
    any_spacing = r"\s++".join(map(re.escape, words))
    if 0 < len(words) <= _MOST_WORDS_IN_A_HINT and (match := re.search(any_spacing, text)):
        line = text.count("\n", 0, match.start()) + 1
        return f"The text at line {line} differs only in white space. Read it and copy it."
    return "Read the file again and copy the text exactly."
