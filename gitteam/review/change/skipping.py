"""Decides which files of a change the reviewer is given, and in which order."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace

from gitteam.config import CONFIG_FILE, Config
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.path_patterns import path_patterns
from gitteam.review.base import ReviewRequest, Skipped
from gitteam.review.change.diff import REVIEWED_BEFORE, FileChange, generated_kind, read_changes
from gitteam.review.change.project_rules import ProjectRules
from gitteam.review.change.weakened_checks import TEST_FILE
from gitteam.review.settings import config_at, edit_test

_RULES_FILE = re.compile(
    r"(^|/)(\.(gitteam|claude)/|\.github/(instructions/|copilot-instructions\.md$)"
    r"|(\.gitattributes|(REVIEW|CLAUDE(\.local)?|AGENTS)\.md)$)",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(r"(^|/)docs?/|\.(md|mdx|rst|adoc)$", re.IGNORECASE)


def changes_to_review(
    repo: Repo, request: ReviewRequest, config: Config, rules: ProjectRules
) -> list[FileChange]:
    """Read the change: source, then tests, then docs. Mark what the project skips. It blocks."""
    changes = read_changes(repo, request.base, request.head, request.paths)
    if not changes:
        return []
    reasons = _reasons_to_skip(changes, _ignore_patterns(repo, request, config, rules), rules)
    # A rename shows only edits, and no reviewer has read the rest of a file that was skipped.
    moved_out = {change for change in changes if _leaves_skipped_path(change, reasons)}
    whole = [change for change in changes if change not in moved_out]
    for paths in ([each.old_path for each in moved_out], [each.path for each in moved_out]):
        whole += read_changes(repo, request.base, request.head, paths) if paths else ()
    whole.sort(key=_reading_order)
    marked = [
        replace(change, left_out=reasons.get(change.path, ""))
        if change.old_path in reasons
        else change
        for change in whole
    ]
    # The gate lands on the strength of the verdict, so its reviewer must have something to read.
    is_all_skipped = all(change.skip_reason for change in marked)
    return whole if request.task_id and is_all_skipped else marked


def skipped_files(changes: Sequence[FileChange]) -> tuple[Skipped, ...]:
    return tuple(Skipped(file=c.path, reason=why) for c in changes if (why := c.skip_reason))


def unread_part(change: FileChange, request: ReviewRequest) -> FileChange:
    if change.skip_reason or change.path not in request.patches:
        return change
    patch = request.patches[change.path]
    return replace(change, patch=patch, left_out="" if patch else REVIEWED_BEFORE)


def _leaves_skipped_path(change: FileChange, skipped: Container[str]) -> bool:
    if change.old_path in skipped:
        return change.path not in skipped
    return bool(generated_kind(change.old_path)) and not generated_kind(change.path)


def _reasons_to_skip(
    changes: Sequence[FileChange], patterns: Sequence[str], rules: ProjectRules
) -> dict[str, str]:
    paths = {path for change in changes for path in (change.path, change.old_path)}
    # A skipped edit to the rules could hide every later change.
    paths = {path for path in paths if not _RULES_FILE.search(path)}
    ignored = filter(path_patterns(patterns).match_file, paths)
    generated = dict.fromkeys(rules.generated(paths), "marked linguist-generated")
    return generated | dict.fromkeys(ignored, "matches review_ignore")


def _ignore_patterns(
    repo: Repo, request: ReviewRequest, config: Config, rules: ProjectRules
) -> tuple[str, ...]:
    """Return `review_ignore`. The change may be checked out, and `config` may then be its own."""
    if not (config.review_ignore and edit_test(repo, request)(".gitteam", CONFIG_FILE)):
        return config.review_ignore
    with suppress(GitteamError):  # The change may repair a config that cannot be read.
        return (config_at(repo, rules.commit, CONFIG_FILE, Config()) or Config()).review_ignore
    return ()


def _reading_order(change: FileChange) -> tuple[bool, bool]:
    return bool(_DOCUMENT.search(change.path)), bool(TEST_FILE.search(change.path))
