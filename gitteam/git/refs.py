"""Resolving names, and listing and moving refs."""

import os
from collections.abc import Mapping
from contextlib import suppress

from gitteam.git.command import Git, GitFailed
from gitteam.git.durability import sync_new_objects, sync_ref
from gitteam.git.kept import KeptCommand, cached_for_git
from gitteam.git.object_reader import known_id
from gitteam.git.process import optional, run

UPDATER_SECONDS = 2.0
"""git reads the clock only once, so the dates in a ref's log are up to this much too early."""


def commit_of(git: Git, name: str) -> str | None:
    return optional(git, "rev-parse", "-q", "--verify", "--end-of-options", name + "^{commit}")


def rev_parse(git: Git, name: str) -> str:
    """Return the id that `name` stands for. Unlike `commit_of`, raise if there is none."""
    return run(git, "rev-parse", "--verify", "--end-of-options", name)


def tree_of(git: Git, commit: str) -> str:
    name = commit + "^{tree}"
    return known_id(git, name) or rev_parse(git, name)


def is_branch_name(git: Git, name: str) -> bool:
    return optional(git, "check-ref-format", "--branch", name) == name


def list_refs(git: Git, *patterns: str) -> dict[str, str]:
    """Return the id of each matching ref, by its full name."""
    rows = run(git, "for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    return dict(row.split(" ") for row in rows.split("\n") if row)


def newest_tips(git: Git, count: int) -> list[str]:
    options = ("--format=%(objectname)", "--sort=-committerdate", f"--count={count}")
    return run(git, "for-each-ref", *options).split()


def move_ref(git: Git, ref: str, old: str | None, new: str, reason: str) -> None:
    """Move `ref` to `new`, or raise if it is not at `old`. With no `old`, it must not exist."""
    sync_new_objects(git)
    move_ref_to_synced(git, ref, old, new, reason)


def move_ref_to_synced(git: Git, ref: str, old: str | None, new: str, reason: str) -> None:
    """Do as `move_ref` does, for a commit whose objects the caller has forced to disk."""
    _change_ref(git, reason, *(("update", ref, new, old) if old else ("create", ref, new)))
    sync_ref(git, ref)


def set_refs(git: Git, commits: Mapping[str, str]) -> None:
    """Point each ref at its commit, wherever it was before."""
    script = "".join(f"update {ref} {commit}\n" for ref, commit in commits.items())
    sync_new_objects(git)
    run(git, "update-ref", "--stdin", stdin=os.fsencode(script))
    for ref in commits:
        sync_ref(git, ref)


def delete_ref_if_at(git: Git, ref: str, commit: str) -> None:
    with suppress(GitFailed):
        _change_ref(git, "gitteam", "delete", ref, commit)


def _change_ref(git: Git, reason: str, verb: str, *arguments: str) -> None:
    change = "\0".join(arguments)
    with _updater(git, reason).asked(os.fsencode(f"start\0{verb} {change}\0commit\0")) as answer:
        if answer.readline() + answer.readline() != b"start: ok\ncommit: ok\n":
            raise EOFError


@cached_for_git
def _updater(git: Git, reason: str) -> KeptCommand:
    options = ("-m", reason, "-z", "--stdin")
    return KeptCommand(git, "update-ref", *options, max_age_seconds=UPDATER_SECONDS)
