"""Fetches a pull request's commits for review, without checking anything out."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.git.command import Git
from gitteam.git.history import has_root_commit
from gitteam.git.refs import commit_of
from gitteam.git.remotes import FULL_DEPTH, fetch_commits, remote_tip
from gitteam.git.repo import Repo
from gitteam.github.discovery import connect
from gitteam.github.linked_issues import linked_issues
from gitteam.review.base import Review, ReviewRequest
from gitteam.review.memory.local import LocalMemory, ReviewFeedback
from gitteam.review.scratch import open_scratch_repo
from gitteam.review.selection import fork_point, is_shallow, request_from_commits
from gitteam.review.standalone import Overrides, review_change

REMOTE = "origin"
_DEPTHS = (50, 1000, FULL_DEPTH)
_FETCH_SECONDS = 1800


async def review_pull(
    repo: Repo,
    number: int,
    paths: tuple[str, ...],
    events: EventLog,
    settings: Mapping[str, Any],
    feedback: ReviewFeedback,
) -> Review:
    """Review a pull request from the user's checkout. Keep nothing fetched, and post nothing."""
    if is_shallow(repo):
        raise GitteamError("--pr needs the whole history.", "Run: git fetch --unshallow")
    memory = LocalMemory(repo, f"pull request {number}", paths, events)
    await asyncio.to_thread(memory.record, feedback)
    github = await asyncio.to_thread(connect, repo, REMOTE)
    pull = await asyncio.to_thread(github.get, f"pulls/{number}")
    with open_scratch_repo(repo) as view:
        tip = await asyncio.to_thread(base_tip, view.git, pull)
        request = await asyncio.to_thread(fetch_change, view, view.git, tip, pull["head"]["sha"])
        request = replace(request, title=pull["title"], body=pull["body"] or "", paths=paths)
        overrides = Overrides(settings, find_issues=partial(linked_issues, lambda: github))
        return await review_change(
            view, request, overrides, events, memory=memory, full=feedback.full
        )


def base_tip(git: Git, pull: Mapping[str, Any]) -> str:
    """Return the base branch's tip, which GitHub's `base.sha` lags behind."""
    recorded: str = pull["base"]["sha"]
    if pull.get("merged"):  # The tip now contains the change, so it would show no difference.
        return recorded
    ref = f"refs/heads/{pull['base']['ref']}"
    return remote_tip(git.with_timeout(_FETCH_SECONDS), REMOTE, ref) or recorded


def fetch_change(repo: Repo, git: Git, tip: str, head: str) -> ReviewRequest:
    """Fetch both commits, and deepen a shallow clone until it has all history between them.

    A merge base that is found sooner can be too old, and would bring in the base's own commits.
    """
    if not is_shallow(repo):
        fetch(git, [commit for commit in (tip, head) if not commit_of(git, commit)])
    for depth in _DEPTHS:
        if not is_shallow(repo):
            break
        fetch(git, [tip, head], depth)
        if not has_root_commit(git, f"{tip}...{head}"):
            break
    return request_from_commits(repo, fork_point(repo, head, [tip]), head)


def fetch(git: Git, commits: Sequence[str], depth: int | None = None) -> None:
    if commits:
        fetch_commits(git.with_timeout(_FETCH_SECONDS), REMOTE, commits, depth)
