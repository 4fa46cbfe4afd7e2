"""Finds the code of an earlier finding in a later commit, and pairs it with a new finding."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, product

from gitteam.agent.prompt.project_text import as_text
from gitteam.git.objects import read_path
from gitteam.git.repo import Repo
from gitteam.review.base import SEVERITIES, Finding, ReviewRequest
from gitteam.review.change.diff import FileChange
from gitteam.review.memory.record import Tracked
from gitteam.review.panel import similar_wording
from gitteam.review.verdict import quote_matches
from gitteam.workspace.reading.commit_files import objects_git

_LINES_AROUND = 3
_LINE = re.compile(rb"^.*", re.MULTILINE)
_WORD_STARTS = re.compile(r"(?<![^\W_])[^\W\d_]{4}")
_COMMON_WORDS = (
    "also because been before after code does from function have here into line only than that "
    "their then there they this value when where which while will with would"
)


@dataclass(frozen=True)
class Placed:
    """An earlier finding, on the line where its code is now."""

    finding: Finding
    is_gone: bool = False
    """The quoted code is no longer there."""
    is_edited: bool = False
    """The code around the quote changed. With no quote in the new file, any edit to it counts."""

    @property
    def code_changed(self) -> bool:
        return self.is_gone if _quotes_new_code(self.finding) else self.is_edited


class FindingPlaces:
    def __init__(self, repo: Repo, request: ReviewRequest, changes: Sequence[FileChange]) -> None:
        self._git = objects_git(repo)
        self._request = request
        self._old_paths = {change.path: change.old_path for change in changes}
        self._new_files = [c.path for c in changes if c.status in ("added", "renamed")]
        self._content = cache(self._read)

    def track(self, finding: Finding) -> Tracked:
        data = self._content(self._request.head, finding.file)
        if _quotes_new_code(finding):
            first = max(finding.line - 1 - _LINES_AROUND, 0)
            # A list of all the lines of a large file would take many times its size.
            lines = islice(_LINE.finditer(data), first, finding.end_line + _LINES_AROUND)
            data = b"\n".join(line[0] for line in lines)
        return Tracked(finding, hashlib.sha256(data).hexdigest()[:20])

    def place(self, earlier: Tracked) -> Placed:
        finding = earlier.finding
        here = self._occurrences(finding) if finding.quote else [finding]
        for each in here or self._occurrences_after_rename(finding):
            if self.track(each).surroundings == earlier.surroundings:
                return Placed(each)
        return Placed(here[0] if here else finding, is_gone=not here, is_edited=True)

    def _occurrences(self, finding: Finding) -> list[Finding]:
        """Return the finding on each line where its quote is, the nearest first."""
        if finding.removed:
            data = self._content(
                self._request.base, self._old_paths.get(finding.file, finding.file)
            )
        else:
            data = self._content(self._request.head, finding.file)
        numbers = [number for number, _ in quote_matches(as_text(data), finding.quote)]
        numbers.sort(key=lambda number: abs(number - finding.line))
        return [replace(finding, line=number) for number in numbers]

    def _occurrences_after_rename(self, finding: Finding) -> list[Finding]:
        if self._content(self._request.head, finding.file):
            return []
        renamed = (replace(finding, file=path) for path in self._new_files)
        return [found for each in renamed for found in self._occurrences(each)]

    def _read(self, commit: str, path: str) -> bytes:
        kind, data = read_path(self._git, commit, path)
        return data if kind == "blob" else b""


def earlier_ids(
    findings: Sequence[Finding], reported: Sequence[Placed], dismissed: Sequence[Placed]
) -> list[str]:
    """Return for each finding the id of the earlier one that it repeats, or "" if it is new."""
    ids = [""] * len(findings)
    rounds = (
        (_same_code_and_words, [*reported, *dismissed]),
        (_same_code, reported),
        (_same_code_and_no_other_blocker, dismissed),
        # A dismissal ends with its code, but an open finding can outlive an attempt to fix it.
        (_same_words, [*reported, *(each for each in dismissed if not each.is_gone)]),
    )
    for repeats, candidates in rounds:
        for earlier, (index, new) in product(candidates, enumerate(findings)):
            is_free = not ids[index] and earlier.finding.id not in ids
            if is_free and earlier.finding.file == new.file and repeats(earlier, new):
                ids[index] = earlier.finding.id
    return ids


def _same_code_and_words(earlier: Placed, new: Finding) -> bool:
    return _overlaps(earlier, new) and similar_wording(earlier.finding, new)


def _same_code(earlier: Placed, new: Finding) -> bool:
    """Tell whether `new` is about that code, and not also about code that was written since."""
    old = earlier.finding
    if (old.severity, new.severity) == ("minor", "blocker"):
        return False  # That is another problem, which dismissing a small one must not hide.
    if not (old.quote or new.quote):
        is_worse = SEVERITIES.index(new.severity) < SEVERITIES.index(old.severity)
        return not (earlier.is_edited and is_worse)
    if not _overlaps(earlier, new):
        return False
    if "".join(new.quote.split()) in "".join(old.quote.split()):
        return True
    is_near = old.line - _LINES_AROUND <= new.line and new.end_line <= old.end_line + _LINES_AROUND
    return is_near and not earlier.is_edited


def _same_code_and_no_other_blocker(dismissed: Placed, new: Finding) -> bool:
    """A blocker is another problem if it has no telling word in common with the dismissed one."""
    if not _same_code(dismissed, new):
        return False
    old = dismissed.finding
    shared = _word_starts(old.problem) & _word_starts(new.problem)
    # Any two problems of one line may name what is on it.
    return new.severity != "blocker" or bool(shared - _word_starts(_COMMON_WORDS, old.quote))


def _word_starts(*texts: str) -> set[str]:
    """Return four letters of each word, so that "divides" matches "ZeroDivisionError"."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", " ".join(texts))
    return set(_WORD_STARTS.findall(words.lower()))


def _same_words(earlier: Placed, new: Finding) -> bool:
    has_no_place = earlier.is_gone or not (earlier.finding.quote and new.quote)
    return has_no_place and similar_wording(earlier.finding, new)


def _overlaps(earlier: Placed, new: Finding) -> bool:
    old = earlier.finding
    if earlier.is_gone or old.removed != new.removed or bool(old.quote) != bool(new.quote):
        return False
    return old.line <= new.end_line and new.line <= old.end_line


def _quotes_new_code(finding: Finding) -> bool:
    return bool(finding.quote) and not finding.removed
