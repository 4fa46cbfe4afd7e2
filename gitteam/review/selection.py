"""Which change in a checkout a person means."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gitteam.errors import GitteamError
from gitteam.git.history import log, merge_base
from gitteam.git.index import untracked_files
from gitteam.git.objects import tree_paths
from gitteam.git.refs import commit_of, list_refs
from gitteam.git.repo import Repo
from gitteam.review.base import ReviewRequest, Skipped
from gitteam.review.scratch import ScratchRepo
from gitteam.workspace.files.commit_files import objects_git

_RANGE = re.compile(r"(.*?)\.{2,3}(.*)")
_MESSAGES = 50
_UNTRACKED_BY_NAME = 200


@dataclass(frozen=True, kw_only=True)
class Selection:
    """By default, this branch with its tracked edits, against the default branch."""

    base: str | None = None
    revisions: str | None = None
    """A branch or commit, or a range such as `main..feature`."""
    staged: bool = False
    paths: tuple[str, ...] = ()
    """From the repository's root."""
    pushed: bool = False
    """What a push would publish, as the pre-commit framework describes it to a pre-push hook."""


def select(repo: ScratchRepo, selection: Selection) -> ReviewRequest:
    bases, name = _ends(repo, selection)
    committed = _commit(repo, name or "HEAD")
    head = committed if name else repo.snapshot(committed, staged_only=selection.staged)
    base = fork_point(repo, committed, bases) if bases else repo.empty_commit()
    request = request_for(repo, base, committed)
    paths = selection.paths
    untracked = _untracked(repo, paths) if not (name or selection.staged) else ()
    return replace(request, head=head, paths=paths, left_out=untracked)


def request_for(repo: Repo, base: str, head: str) -> ReviewRequest:
    """With no task to read, the commit messages say what the change is for."""
    commits = log(repo.git, f"{base}..{head}", limit=_MESSAGES, merges=False)
    messages = "\n".join(commit.message for commit in reversed(commits))
    return ReviewRequest(base=base, head=head, author_summary=messages)


def fork_point(repo: Repo, head: str, bases: Sequence[str]) -> str:
    """The latest commit of `head` that any of `bases` holds."""
    if found := merge_base(repo.git, head, *(_commit(repo, base) for base in bases)):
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
    """A mistyped path must not pass as a change with nothing wrong in it."""
    git, ends = objects_git(repo), (request.head, request.base)
    for path in request.paths:
        listings = (tree_paths(git, end, path, recursive=False) for end in ends)
        if not (os.path.lexists(repo.root / path) or any(listings)):
            raise GitteamError(
                f"`{path}` is neither a file nor a commit here.", "Check the spelling."
            )


def _ends(repo: Repo, selection: Selection) -> tuple[list[str], str | None]:
    """What to compare with, if anything, and what to review: None for the checkout itself."""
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
            return [published, *_remote_default(repo)], name
        if not base and branch:
            # pre-commit names no commits when the remote has none of this history.
            return [], name
    if base or selection.staged:
        return [base or "HEAD"], name
    return _default_bases(repo, name), name


def _default_bases(repo: Repo, name: str | None) -> list[str]:
    """Either copy of the default branch can be stale. On that branch, what is not pushed counts."""
    local, remote = repo.default_branch(), _remote_default(repo)
    branch = repo.current_branch() if name in (None, "HEAD") else name
    if local and not (remote and branch == local):
        return [f"refs/heads/{local}", *remote]
    if remote:
        return remote
    if len(list_refs(repo.git, "refs/heads", "refs/remotes")) <= 1:
        return ["HEAD"]
    raise GitteamError(
        "gitteam cannot tell which branch this one started from.", "Name it with --base."
    )


def _remote_default(repo: Repo) -> list[str]:
    names = (f"refs/remotes/origin/{name}" for name in ("HEAD", "main", "master", "trunk"))
    return next(([name] for name in names if commit_of(repo.git, name)), [])


def _commit(repo: Repo, name: str) -> str:
    if commit := commit_of(repo.git, name):
        return commit
    if name == "HEAD":
        raise GitteamError("This branch has no commit yet.", "Make the first commit, then review.")
    raise GitteamError(f"There is no commit or branch `{name}`.", "Check the name, or fetch it.")


def _untracked(repo: Repo, paths: Sequence[str]) -> tuple[Skipped, ...]:
    names = untracked_files(repo.git, paths)
    if len(names) > _UNTRACKED_BY_NAME:
        names = untracked_files(repo.git, paths, whole_folders=True, empty_folders=False)
    return tuple(Skipped(file=name, reason="untracked") for name in names)
