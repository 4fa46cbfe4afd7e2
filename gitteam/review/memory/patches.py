"""Works out which parts of a change the reviewer has not read yet."""

import re
from collections.abc import Iterable, Sequence

from gitteam.git.command import GitError
from gitteam.git.merges import MergedTree
from gitteam.git.objects import read_path
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.review.change.diff import FileChange, generated_kind, read_changes
from gitteam.review.ids import digest
from gitteam.text import clipped
from gitteam.workspace.files.merging import merge_change
from gitteam.workspace.reading.commit_files import objects_git

_POSITIONS = re.compile(r"(?<=\n)(?:@@ |index |similarity index )[^\n]*")
_CONFLICT = re.compile(r"^<{7,} target-0-g.*?^>{7,} change-0-g[^\n]*\n", re.MULTILINE | re.DOTALL)
_MAX_CONFLICT_CHARS = 20_000
_SKIPPED = "skipped "
_MAX_PATHS = 500
_MAX_NAMED_FILES = 50
_SINCE = "[Only what changed in this file since the last review. Diff shows its whole change.]\n"
_RESOLVED = (
    "[This file conflicted with the base. The old side is git's merge, with its conflict markers, "
    "and the new side is the resolution. Diff shows its whole change.]\n"
)


def diff_digest(change: FileChange) -> str:
    """Hash a file's diff without the line numbers and blob ids, which a rebase alters."""
    if change.skip_reason:
        return _SKIPPED + digest(change.patch, change.skip_reason)
    return digest(_POSITIONS.sub("", change.patch))


def was_read(digest_of_diff: str) -> bool:
    return not digest_of_diff.startswith(_SKIPPED)


def left_note(paths: Iterable[str]) -> str:
    names = ", ".join(sorted(paths)[:_MAX_NAMED_FILES])
    return f"Since the last review, these files have left the change: {names}"


def replay(repo: Repo, base: str, commit: str, new_base: str) -> MergedTree | None:
    """Merge the reviewed `base..commit` onto `new_base`. Return None if its commits are gone."""
    git = objects_git(repo)
    if not (commit and commit_of(git, commit) and commit_of(git, base)):
        return None
    if base == new_base:
        return MergedTree(commit, is_clean=True, conflicts=[])
    try:
        return merge_change(repo, base, commit, new_base)
    except GitError:  # As in a shallow clone. The whole change is then read.
        return None


def patches_since(
    repo: Repo, replayed: MergedTree, head: str, edited: Sequence[FileChange]
) -> dict[str, str]:
    """Return how each file differs from `replayed`, if it conflicted or that is the shorter read.

    Each of `edited` must have been read by the last review.
    """
    # The patch of a renamed file also says that the old one is gone.
    whole = {c.path: c.patch for c in edited if c.old_path == c.path and not c.skip_reason}
    if not 0 < len(whole) <= _MAX_PATHS:
        return {}
    patches = {}
    for change in read_changes(repo, replayed.tree, head, list(whole)):
        if change.skip_reason or change.path not in whole:
            continue
        if change.path in replayed.conflicts:
            cut = _conflicts_cut_by(change, repo, replayed.tree)
            patches[change.path] = _RESOLVED + change.patch + cut
        elif len(_SINCE + change.patch) < len(whole[change.path]):
            patches[change.path] = _SINCE + change.patch
    return patches


def _conflicts_cut_by(resolution: FileChange, repo: Repo, merged_tree: str) -> str:
    """Quote the conflicts that the diff shows in part, since it leaves out lines that were kept."""
    if generated_kind(resolution.path):
        return ""
    text = read_path(objects_git(repo), merged_tree, resolution.path)[1].decode(errors="replace")
    shown = {*resolution.lines("-"), *resolution.lines(" "), ""}
    cut = "".join(each for each in _CONFLICT.findall(text) if not shown >= {*each.split("\n")})
    if not cut:
        return ""
    return f"[The long conflicts of this file, in full:]\n{clipped(cut, _MAX_CONFLICT_CHARS)}\n"
