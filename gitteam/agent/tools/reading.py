"""The Read, Grep and Glob tools."""

import asyncio
import codecs
import io
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from gitteam.agent.base import Tool, ToolResult
from gitteam.agent.tools.file_text import as_shown, check_is_text, decoded
from gitteam.errors import GitteamError
from gitteam.workspace.base import Files, Search

MOST_MATCHES = 250
LONGEST_LINE = 2_000
LONGEST_PAGE = 60_000
_LONGEST_LINE_BYTES = 5 * LONGEST_LINE
_LINE_CUT = " [line cut. Grep with `-o` and the pattern `.{1,1000}` shows it in pieces.]"


class ReadArguments(BaseModel):
    file_path: str
    offset: int = Field(1, ge=0)
    limit: int = Field(2000, gt=0)


class GrepArguments(BaseModel):
    # An argument that was dropped would change what "No matches" means.
    model_config = ConfigDict(extra="forbid")

    pattern: str
    path: str = "."
    glob: str | None = None
    type: str | None = None
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    multiline: bool = False
    ignore_case: bool = Field(False, alias="-i")
    before: int | None = Field(None, ge=0, alias="-B")
    after: int | None = Field(None, ge=0, alias="-A")
    around: int | None = Field(None, ge=0, alias="-C")
    only_matching: bool = Field(False, alias="-o")
    head_limit: int = Field(MOST_MATCHES, ge=0)
    offset: int = Field(0, ge=0)
    # Claude Code has these too. They work, and are left out of the schema to keep it short.
    context: SkipJsonSchema[int] = Field(0, ge=0)
    line_numbers: SkipJsonSchema[bool] = Field(True, alias="-n")


class GlobArguments(BaseModel):
    pattern: str
    path: str = "."


def reading_tools(files: Files) -> list[Tool[Any]]:
    tool = partial(Tool, concurrent=True, repeatable=True)
    return [
        tool(
            "Read",
            "Read a text file, with line numbers: `limit` lines (2000) from line `offset`.",
            ReadArguments,
            partial(_read, files),
        ),
        tool(
            "Grep",
            "Search file contents by regular expression, skipping ignored files. Shows matching "
            "lines by default; -i ignores case, -C adds lines of context.",
            GrepArguments,
            partial(_grep, files),
        ),
        tool(
            "Glob",
            "List the files that match a pattern such as src/**/*.py.",
            GlobArguments,
            partial(_glob, files),
        ),
    ]


async def _read(files: Files, arguments: ReadArguments) -> ToolResult:
    data = await files.read(arguments.file_path)
    check_is_text(arguments.file_path, data)
    if not data:
        return ToolResult(f"{arguments.file_path} is empty.")
    return ToolResult(await asyncio.to_thread(_numbered, data, arguments))


def _numbered(data: bytes, arguments: ReadArguments) -> str:
    """Decode only the lines that are shown, since a large file has millions."""
    count = data.count(b"\n") + (not data.endswith(b"\n"))
    first = max(arguments.offset, 1)
    if first > count:
        raise GitteamError(f"{arguments.file_path} ends at line {count}.")
    file = io.BytesIO(data)
    file.seek(len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0)
    wanted = islice(file, first - 1, min(first - 1 + arguments.limit, count))
    lines = (as_shown(decoded(line[:_LONGEST_LINE_BYTES])).removesuffix("\n") for line in wanted)
    shown = _page(f"{number}\t{line}" for number, line in enumerate(lines, first))
    following = first + len(shown)
    if following <= count:
        shown.append(f"[The file has {count} lines. Go on with offset={following}.]")
    return "\n".join(shown)


async def _grep(files: Files, arguments: GrepArguments) -> ToolResult:
    around = arguments.context if arguments.around is None else arguments.around
    search = Search(
        pattern=arguments.pattern,
        path=arguments.path or ".",
        glob=arguments.glob or None,
        ignore_case=arguments.ignore_case,
        file_type=arguments.type or None,
        multiline=arguments.multiline,
        only_matching=arguments.only_matching,
        before=around if arguments.before is None else arguments.before,
        after=around if arguments.after is None else arguments.after,
        mode=arguments.output_mode,
    )
    lines = await files.grep(search)
    if lines and arguments.offset >= len(lines):
        raise GitteamError(f"The answer ends at line {len(lines)}.")
    rest = lines[arguments.offset :]
    shown = _page(rest[: arguments.head_limit or None])
    return _listing(shown, len(rest), f"Go on with offset={arguments.offset + len(shown)}.")


async def _glob(files: Files, arguments: GlobArguments) -> ToolResult:
    names = await files.glob(arguments.pattern, arguments.path or ".")
    return _listing(_page(names[: 2 * MOST_MATCHES]), len(names), "Narrow the pattern or the path.")


def _listing(shown: list[str], total: int, way_on: str) -> ToolResult:
    if more := total - len(shown):
        shown = [*shown, f"[{more:,} more not shown. {way_on}]"]
    return ToolResult("\n".join(shown) or "No matches.")


def _page(lines: Iterable[str]) -> list[str]:
    """Return as many of the first lines as fit on a page, each cut to a readable length."""
    shown, size = [], 0
    for line in lines:
        shown.append(line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE] + _LINE_CUT)
        size += len(shown[-1]) + 1
        if size >= LONGEST_PAGE:
            break
    return shown
