"""Works out which parts of a change the reviewer has not read yet."""

import re
from collections.abc import Sequence

from gitteam.git.diffs import changed_paths
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.review.base import ReviewRequest
from gitteam.review.change.diff import FileChange, read_changes
from gitteam.review.ids import digest
from gitteam.review.memory.record import LastReview
from gitteam.workspace.reading.commit_files import objects_git

_POSITIONS = re.compile(r"(?<=\n)(?:@@ |index |similarity index )[^\n]*")
_SKIPPED = "skipped "
_MAX_PATHS = 500
_SINCE = "[Only what changed in this file since the last review. Diff shows its whole change.]\n"


def diff_digest(change: FileChange) -> str:
    """Hash a file's diff without the line numbers and blob ids, which a rebase alters."""
    if change.skip_reason:
        return _SKIPPED + digest(change.patch, change.skip_reason)
    return digest(_POSITIONS.sub("", change.patch))


def patches_since(
    repo: Repo, request: ReviewRequest, last: LastReview, edited: Sequence[FileChange]
) -> dict[str, str]:
    """Return the edits since the last review, for each file where they are the shorter read.

    That needs the commit that was reviewed, and a file that the base has not changed since.
    """
    git = objects_git(repo)
    was_read = {path for path, hashed in last.files.items() if not hashed.startswith(_SKIPPED)}
    whole = {c.path: c.patch for c in edited if c.path in was_read and not c.skip_reason}
    if not 0 < len(whole) <= _MAX_PATHS:
        return {}
    if not (commit_of(git, last.commit) and commit_of(git, last.base)):
        return {}
    rebased = changed_paths(git, last.base, request.base, list(whole))
    return {
        change.path: _SINCE + change.patch
        for change in read_changes(repo, last.commit, request.head, list(whole))
        if change.path not in rebased
        and not change.skip_reason
        and len(_SINCE + change.patch) < len(whole.get(change.path, ""))
    }
