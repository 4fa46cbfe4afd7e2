"""Commits and their ancestry. `revisions` is a commit or a range such as `main..feature`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gitteam.git.command import Git
from gitteam.git.object_reader import known_id
from gitteam.git.process import fields, optional, raw, run

TASK_TRAILER = "Gitteam-Task"
FINAL_TRAILERS = re.compile(r"\n(\n[\w-]+: .*)+\Z")
"""Each commit that gitteam lands names its task in this trailer."""
_FOUND_WITHOUT_A_PROCESS = 16
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]+)\.$", re.MULTILINE)


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    date: str
    subject: str
    trailer_values: list[str]
    """The words in the trailer that `log` was asked for."""
    message: str


def merge_base(git: Git, commit: str, *others: str) -> str | None:
    """Return the newest commit that `commit` shares with any of the others."""
    return optional(git, "merge-base", "--end-of-options", commit, *others)


def is_ancestor(git: Git, commit: str, of: str) -> bool:
    return optional(git, "merge-base", "--is-ancestor", commit, of) is not None


def is_in_history(git: Git, commit: str, tip: str, *other_tips: str) -> bool:
    """Tell whether the id `commit` exists and one of the tips contains it. A tip need not exist."""
    if any(known_id(git, f"{tip}~{n}") == commit for n in range(_FOUND_WITHOUT_A_PROCESS)):
        return True
    options = ("-1", f"{commit}^{{commit}}", "--ignore-missing", "--not", tip, *other_tips, "--")
    return optional(git, "rev-list", *options) == ""


def count_commits(git: Git, revisions: str) -> int:
    """Count 0 if `revisions` names something that does not exist."""
    return int(optional(git, "rev-list", "--count", revisions) or 0)


def first_parent_ids(git: Git, revisions: str) -> list[str]:
    return run(git, "rev-list", "--first-parent", revisions).split()


def has_root_commit(git: Git, revisions: str) -> bool:
    """In a shallow clone, a commit whose parents were not fetched counts as a root."""
    return bool(run(git, "rev-list", "--max-parents=0", revisions))


def log(
    git: Git, revisions: str, *, limit: int = -1, merges: bool = True, trailer: str = ""
) -> list[Commit]:
    """Return the commits, newest first: all of them, or the newest `limit`."""
    values = f"%(trailers:key={trailer},valueonly,unfold,separator=%x20)" if trailer else ""
    options = [f"--max-count={limit}", f"--format=%H%n%T%n%P%n%cI%n%s%n{values}%n%B"]
    if not merges:
        options.append("--no-merges")
    commits = []
    for entry in fields(git, "log", "-z", *options, "--end-of-options", revisions, "--"):
        commit, tree, parents, date, subject, words, message = entry.split("\n", 6)
        commits.append(Commit(commit, tree, parents.split(), date, subject, words.split(), message))
    return commits


def reverted_by(newest_first: Iterable[Commit]) -> set[str]:
    """Return the ids of the commits that these take back out, going by their messages."""
    reverted: set[str] = set()
    for commit in newest_first:
        if commit.id not in reverted:  # A revert can be reverted in turn.
            reverted.update(_REVERTS.findall(commit.message))
    return reverted


def read_commit(git: Git, commit: str) -> Commit:
    return log(git, commit, limit=1)[0]


def subject_list(git: Git, tip: str, limit: int, without_trailer: str) -> str:
    """Return a Markdown list of the newest subjects, each cut or padded to 80 columns."""
    options = (f"-{limit}", "--no-merges", "--format=- %<(80,trunc)%s")
    return run(git, "log", *options, "--invert-grep", f"--grep=^{without_trailer}:", tip)


def log_text(git: Git, head: str, path: str, limit: int, search: str) -> bytes:
    """Describe the commits that touch `path` and, if given, add or remove the text `search`."""
    options = [f"--max-count={limit}", "--format=%h %as %an%n%w(0,4,4)%B"]
    if search:
        options += ["--no-textconv", f"-S{search}"]
    return raw(git, "log", *options, head, "--", path)


def blame(git: Git, head: str, path: str, first_line: int, last_line: int | None) -> bytes:
    options = ("--date=short", "--no-textconv", "--no-ignore-revs-file")
    return raw(git, "blame", *options, f"-L{first_line},{last_line or ''}", head, "--", path)
