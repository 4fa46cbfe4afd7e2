"""Defines the Verdict tool's arguments, and checks each finding's quote against the code."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from pydantic import BaseModel, Field

from gitteam.agent.prompt.project_text import as_text
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.review.base import SEVERITIES, Finding, Review, ReviewRequest, Severity, Verdict
from gitteam.review.change.diff import FileChange
from gitteam.workspace.base import PathRefused
from gitteam.workspace.reading.commit_files import CommitFiles

_LONGEST_QUOTE = 10_000


class FindingArguments(BaseModel):
    severity: Severity
    file: str = Field(description="The path from the repository's root.")
    line: int | None = Field(None, description="Where the quote starts.")
    quote: str = Field(
        "",
        description="The fewest lines that show the problem, copied from the file without line "
        "numbers or diff marks. Empty only when the finding is about the file as a whole.",
    )
    problem: str = Field(description="What goes wrong, and with which input or sequence.")
    fix: str = Field("", description="The smallest change that would put it right.")
    suggestion: str | None = Field(
        None, description="Code to put in place of the quote, only if that alone is the whole fix."
    )


class VerdictArguments(BaseModel):
    verdict: Verdict
    summary: str = Field(description="Up to three sentences: why, and what you could not check.")
    findings: list[FindingArguments] = Field(default_factory=list)
    withdrawn: list[str] = Field(
        default_factory=list, description="The ids of carried findings that no longer apply."
    )


class FindingChecker:
    def __init__(self, repo: Repo, request: ReviewRequest, changes: Sequence[FileChange]) -> None:
        self._head = CommitFiles(repo, request.head)
        self._base = CommitFiles(repo, request.base)
        self._changes = {change.path: change for change in changes}
        self._carried = request.carried

    async def review_from(self, arguments: VerdictArguments) -> Review:
        """Turn a Verdict call into a Review. If a quote is wrong, raise an error for the model."""
        findings, errors = [], []
        for number, given in enumerate(arguments.findings, 1):
            try:
                findings.append(await self._locate(given))
            except GitteamError as error:
                errors.append(f"Finding {number}: {error.problem}")
        if errors:
            raise GitteamError(
                "\n".join(["The verdict was not recorded.", *errors]),
                "Read the file again. Copy the quote exactly, or drop the finding if the code is "
                "not as you thought. Then call Verdict with all your findings.",
            )
        blocked = any(finding.severity == "blocker" for finding in findings)
        return Review(
            verdict="FIX FIRST" if blocked and arguments.verdict == "SHIP" else arguments.verdict,
            summary=arguments.summary,
            findings=worst_first(findings),
            withdrawn=tuple(each for each in self._carried if each.id in arguments.withdrawn),
        )

    async def _locate(self, given: FindingArguments) -> Finding:
        """Make a Finding on the line where the quote is, in the new file or else in the old."""
        path, line = self._head.relative(given.file), max(given.line or 0, 0)
        data, change = await _read(self._head, path), self._changes.get(path)
        finding = partial(
            Finding, severity=given.severity, file=path, problem=given.problem, fix=given.fix
        )
        if not given.quote.strip():
            return finding(quote="", line=line if line <= _count_lines(data) else 0)
        if len(given.quote) > _LONGEST_QUOTE:
            raise GitteamError(f"the quote is over {_LONGEST_QUOTE:,} characters. Shorten it.")
        found = _find_quote(data, given.quote, line)
        removed = found is None
        if removed and change:
            found = _find_quote(await _read(self._base, change.old_path), given.quote, line)
        if not found:
            raise GitteamError(
                f"the quote is not in {path}." if data or change else f"there is no file {path}."
            )
        line = found.string.count("\n", 0, found.start()) + 1
        if given.quote.strip() != found[0]:  # The spacing differs, so a suggestion may not fit.
            return finding(line=line, quote=found[0], removed=removed)
        suggestion = None if removed else _whole_lines(given.suggestion, found)
        return finding(line=line, quote=given.quote, removed=removed, suggestion=suggestion)


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), f.file, f.line)))


async def _read(files: CommitFiles, path: str) -> bytes:
    try:
        return await files.read(path)
    except PathRefused:
        return b""


def _count_lines(data: bytes) -> int:
    return data.count(b"\n") + bool(data and not data.endswith(b"\n"))


def quote_matches(text: str, quote: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield each place where `quote` is, with any spacing, and the line that it starts on."""
    position, number = 0, 1
    for match in re.finditer(r"\s++".join(map(re.escape, quote.split())), text):
        number += text.count("\n", position, match.start())
        position = match.start()
        yield number, match


def _find_quote(data: bytes, quote: str, line: int) -> re.Match[str] | None:
    """Find `quote` with any spacing. Of several matches, return the one nearest to `line`."""
    nearest, nearest_line = None, 0
    for number, match in quote_matches(as_text(data), quote):
        if not nearest or abs(number - line) < abs(nearest_line - line):
            nearest, nearest_line = match, number
        if number >= line:
            break
    return nearest


def _whole_lines(suggestion: str | None, quote: re.Match[str]) -> str | None:
    """Widen a replacement for the quote into one for the lines that the quote is on."""
    if suggestion is None or suggestion.strip() == quote[0]:
        return None
    text, line_end = quote.string, quote.string.find("\n", quote.end())
    before = text[text.rfind("\n", 0, quote.start()) + 1 : quote.start()]
    after = text[quote.end() : line_end if line_end >= 0 else None]
    if len(before) + len(after) > _LONGEST_QUOTE:
        return None
    lines = before + suggestion.strip() + after
    return lines if lines.strip() else ""
