"""The Verdict tool's arguments, and the check of each finding against the code."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel, Field

from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.review.base import SEVERITIES, Finding, Review, ReviewRequest, Severity, Verdict
from gitteam.review.diff import FileChange
from gitteam.workspace.base import PathRefused
from gitteam.workspace.files.commit_files import CommitFiles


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


class FindingChecker:
    def __init__(self, repo: Repo, request: ReviewRequest, changes: Sequence[FileChange]) -> None:
        self._head = CommitFiles(repo, request.head)
        self._base = CommitFiles(repo, request.base)
        self._changes = {change.path: change for change in changes}

    async def review_from(self, arguments: VerdictArguments) -> Review:
        """Raises, in words for the reviewer, when a quote is not in its file."""
        findings, faults = [], []
        for number, given in enumerate(arguments.findings, 1):
            try:
                findings.append(await self._locate(given))
            except GitteamError as error:
                faults.append(f"Finding {number}: {error.problem}")
        if faults:
            raise GitteamError(
                "\n".join(["The verdict was not recorded.", *faults]),
                "Read the file again. Copy the quote exactly, or drop the finding if the code is "
                "not as you thought. Then call Verdict with all your findings.",
            )
        blocked = any(finding.severity == "blocker" for finding in findings)
        return Review(
            verdict="FIX FIRST" if blocked and arguments.verdict == "SHIP" else arguments.verdict,
            summary=arguments.summary,
            findings=worst_first(findings),
        )

    async def _locate(self, given: FindingArguments) -> Finding:
        path = self._head.relative(given.file)
        finding = Finding(
            severity=given.severity,
            file=path,
            line=max(given.line or 0, 0),
            quote=given.quote,
            problem=given.problem,
            fix=given.fix,
        )
        text = await _text(self._head, path)
        if not given.quote.strip():
            within = finding.line <= len(text.splitlines())
            return replace(finding, quote="", line=finding.line if within else 0)
        if found := _nearest(text, finding):
            return replace(_placed(finding, found), suggestion=_whole_lines(given, found))
        change = self._changes.get(path)
        if change and (found := _nearest(await _text(self._base, change.old_path), finding)):
            return replace(_placed(finding, found), removed=True)
        raise GitteamError(
            f"the quote is not in {path}." if text or change else f"there is no file {path}."
        )


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), f.file, f.line)))


async def _text(files: CommitFiles, path: str) -> str:
    with suppress(PathRefused):
        return (await files.read(path)).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return ""


def _nearest(text: str, finding: Finding) -> re.Match[str] | None:
    """Spacing may differ. Of several matches, the reviewer meant the one nearest its line."""
    matches = re.finditer(r"\s+".join(map(re.escape, finding.quote.split())), text)
    starts = [0, *(newline.end() for newline in re.finditer("\n", text))]
    return min(matches, key=lambda m: abs(bisect(starts, m.start()) - finding.line), default=None)


def _placed(finding: Finding, found: re.Match[str]) -> Finding:
    quote = finding.quote if finding.quote.strip() == found[0] else found[0]
    return replace(finding, line=found.string.count("\n", 0, found.start()) + 1, quote=quote)


def _whole_lines(given: FindingArguments, found: re.Match[str]) -> str | None:
    """Widen a replacement for the quote into one for the lines that the quote is on."""
    if given.suggestion is None or given.quote.strip() != found[0]:
        return None
    before = found.string[: found.start()].rpartition("\n")[2]
    after = found.string[found.end() :].partition("\n")[0]
    code = given.suggestion.strip()
    whole = before + code + after
    if code == found[0]:
        return None
    return whole if whole.strip() else ""
