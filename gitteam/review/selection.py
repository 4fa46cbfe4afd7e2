"""Works out which commits to compare, from the options of `gitteam review`."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from textwrap import indent

from gitteam.errors import GitteamError
from gitteam.git.history import is_ancestor, log, merge_base
from gitteam.git.index import untracked_files
from gitteam.git.objects import empty_tree, tree_paths
from gitteam.git.refs import commit_of, list_refs
from gitteam.git.remotes import remote_names, tracked_branch, was_pushed_to
from gitteam.git.repo import Repo
from gitteam.review.base import ReviewRequest, Skipped
from gitteam.review.scratch import ScratchRepo
from gitteam.workspace.reading.commit_files import objects_git

_RANGE = re.compile(r"(.*?)\.{2,3}(.*)")
_MAX_COMMIT_MESSAGES = 50
_MAX_UNTRACKED_FILES = 200


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Says what to review: by default, this branch and its edits against the default branch."""

    base: str | None = None
    revisions: str | None = None
    """Names a branch, a commit, or a range such as `main..feature`."""
    staged: bool = False
    paths: tuple[str, ...] = ()
    """Limits the review to these paths, which are relative to the repository's root."""
    pushed: bool = False
    """Review what a push would publish, as the pre-commit framework tells its pre-push hooks."""


def select(repo: ScratchRepo, selection: Selection) -> ReviewRequest:
    bases, name = _bases_and_head(repo, selection)
    committed = _resolve(repo, name or "HEAD")
    head = committed if name else repo.snapshot(committed, staged_only=selection.staged)
    if bases:
        base = fork_point(repo, committed, bases)
    else:  # The whole history is new, so compare it with a commit that has no files.
        base = repo.make_commit(empty_tree(repo.git), "Nothing\n")
    request = request_from_commits(repo, base, committed)
    untracked = () if name or selection.staged else _untracked(repo, selection.paths)
    return replace(request, head=head, paths=selection.paths, left_out=untracked)


def selected_branch(repo: Repo, selection: Selection) -> str:
    name = _bases_and_head(repo, selection)[1]
    if selection.pushed:
        name = os.environ.get("PRE_COMMIT_LOCAL_BRANCH")
    if not name or name == "HEAD":
        return repo.current_branch() or "HEAD"
    return name.removeprefix("refs/heads/")


def selected_part(repo: Repo, selection: Selection, request: ReviewRequest) -> Selection:
    """Return the options that make this less or more than the branch's usual change."""
    if selection.base or selection.revisions:
        with suppress(GitteamError):
            bases = _default_bases(repo, selected_branch(repo, selection))
            if fork_point(repo, request.head, bases) == request.base:
                return replace(selection, base=None, revisions=None)
    return selection


def request_from_commits(repo: Repo, base: str, head: str) -> ReviewRequest:
    """Build a request whose summary is the commit messages, since there is no task to quote."""
    commits = log(repo.git, f"{base}..{head}", limit=_MAX_COMMIT_MESSAGES, merges=False)
    messages = (
        f"Commit {number} of {len(commits)}:\n{indent(commit.message.strip(), '    ')}"
        for number, commit in enumerate(reversed(commits), 1)
    )
    return ReviewRequest(base=base, head=head, author_summary="\n\n".join(messages))


def fork_point(repo: Repo, head: str, bases: Sequence[str]) -> str:
    if found := merge_base(repo.git, head, *(_resolve(repo, base) for base in bases)):
        return found
    raise GitteamError(
        f"This change shares no history with {' or '.join(bases)}.",
        "This clone is shallow. Run: git fetch --unshallow"
        if is_shallow(repo)
        else "Name the branch that it started from with --base.",
    )


def is_shallow(repo: Repo) -> bool:
    return (repo.common_dir / "shallow").exists()


def check_paths(repo: Repo, request: ReviewRequest) -> None:
    """Raise if a path does not exist, so that a typo does not pass as a clean review."""
    git, commits = objects_git(repo), (request.head, request.base)
    for path in request.paths:
        listings = (tree_paths(git, commit, path, recursive=False) for commit in commits)
        if not (os.path.lexists(repo.root / path) or any(listings)):
            raise GitteamError(
                f"`{path}` is neither a file nor a commit here.", "Check the spelling."
            )


def _bases_and_head(repo: Repo, selection: Selection) -> tuple[list[str], str | None]:
    """Return the revisions to compare with, and the one to review or None for the checkout."""
    base, name = selection.base, selection.revisions
    if name and (found := _RANGE.fullmatch(name)):
        if base:
            raise GitteamError(f"{name} names its own base.", "Leave out --base.")
        base, name = found[1] or "HEAD", found[2] or "HEAD"
    if selection.pushed:
        branch = os.environ.get("PRE_COMMIT_LOCAL_BRANCH")
        name = os.environ.get("PRE_COMMIT_TO_REF") or branch or "HEAD"
        if not base and (published := os.environ.get("PRE_COMMIT_FROM_REF")):
            # After a rebase, the push also carries the default branch's own commits.
            return [published, *_remote_bases(repo, name)], name
        if not base and branch:
            # pre-commit names no commits when the remote has none of this history.
            return [], name
    if base or selection.staged:
        return [base or "HEAD"], name
    return _default_bases(repo, name), name


def _default_bases(repo: Repo, name: str | None) -> list[str]:
    """Return every branch that this one may have started from, since any can be out of date."""
    local = repo.default_branch()
    branch = repo.current_branch() if name in (None, "HEAD") else name
    remote = _remote_bases(repo, name or "HEAD")
    if local and not (remote and branch == local):
        return [f"refs/heads/{local}", *remote]
    if remote:  # On the default branch itself, this reviews what is not pushed yet.
        return remote
    if len(list_refs(repo.git, "refs/heads", "refs/remotes")) <= 1:
        return ["HEAD"]
    raise GitteamError(
        "gitteam cannot tell which branch this one started from.", "Name it with --base."
    )


def _remote_bases(repo: Repo, head: str) -> list[str]:
    """Return origin's default branch and, since a fork is often far behind, the other remotes'."""
    others = [_default_of(repo, remote) for remote in remote_names(repo.git) if remote != "origin"]
    branch = repo.current_branch() if head == "HEAD" else head
    if (tracked := tracked_branch(repo.git, head)) and not tracked.endswith(f"/{branch}"):
        others.append(tracked)
    # A branch that holds the work itself is a copy of it, and not what it started from.
    bases = (
        ref
        for ref in others
        if ref and not (is_ancestor(repo.git, head, ref) or was_pushed_to(repo.git, ref))
    )
    return list(filter(None, (_default_of(repo, "origin"), *bases)))


def _default_of(repo: Repo, remote: str) -> str | None:
    names = (f"refs/remotes/{remote}/{name}" for name in ("HEAD", "main", "master", "trunk"))
    return next((name for name in names if commit_of(repo.git, name)), None)


def _resolve(repo: Repo, name: str) -> str:
    if commit := commit_of(repo.git, name):
        return commit
    if name == "HEAD":
        raise GitteamError("This branch has no commit yet.", "Make the first commit, then review.")
    raise GitteamError(f"There is no commit or branch `{name}`.", "Check the name, or fetch it.")


def _untracked(repo: Repo, paths: Sequence[str]) -> tuple[Skipped, ...]:
    names = untracked_files(repo.git, paths)
    if len(names) > _MAX_UNTRACKED_FILES:
        names = untracked_files(repo.git, paths, whole_folders=True, empty_folders=False)
    return tuple(Skipped(file=name, reason="untracked") for name in names)
