"""Fetching from and pushing to remotes.

The `try_` functions return what went wrong, without credentials, or "" if nothing did.
"""

import os
import re
from collections.abc import Sequence

from gitteam.git.command import Git, GitError
from gitteam.git.process import attempt, optional, run
from gitteam.text import without_url_logins

FULL_DEPTH = 2**31 - 1
"""The depth that git takes to mean the whole history, as with `--unshallow`."""

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")


def remote_names(git: Git) -> list[str]:
    return run(git, "remote").split()


def remote_urls(git: Git, remote: str) -> list[str]:
    """Return the remote's URL as `insteadOf` rewrites it, and then as it is configured."""
    rewritten = optional(git, "remote", "get-url", "--", remote)
    return [url for url in (rewritten, optional(git, "config", f"remote.{remote}.url")) if url]


def tracked_branch(git: Git, branch: str) -> str | None:
    """Return the full name of the branch's upstream, if it has one."""
    return optional(git, "rev-parse", "--verify", "--symbolic-full-name", f"{branch}@{{upstream}}")


def was_pushed_to(git: Git, ref: str) -> bool:
    """Tell whether a push from this clone was the last thing to move a remote-tracking branch."""
    return (
        optional(git, "log", "--walk-reflogs", "-1", "--format=%gs", ref, "--") == "update by push"
    )


def remote_tip(git: Git, remote: str, ref: str) -> str | None:
    lines = run(git, "ls-remote", remote, ref).splitlines()
    return next((line.partition("\t")[0] for line in lines if line.endswith(f"\t{ref}")), None)


def clone(git: Git, url: str, branch: str, settings: Sequence[str]) -> None:
    """Clone into git's folder, which is empty. `settings` go into the clone's config."""
    options = [f"--config={setting}" for setting in settings]
    run(git, "clone", "--quiet", "--template=", f"--branch={branch}", *options, "--", url, ".")


def fetch_commits(git: Git, remote: str, commits: Sequence[str], depth: int | None) -> None:
    options = [f"--depth={depth}"] if depth else []
    run(git, *_FETCH, *options, "--", remote, *commits)


def try_fetch_refs(git: Git, remote: str, prefixes: Sequence[str], into: str) -> str:
    """Copy each of the remote's `refs/<prefix>*` to `<into><prefix>*`, and prune stale copies."""
    # A pattern, since git fails on a plain name that the remote lacks.
    refspecs = [f"+refs/{prefix}*:{into}{prefix}*" for prefix in prefixes]
    # --refmap= leaves the user's remote-tracking branches alone: --force-with-lease trusts them.
    options = ("--prune", "--refmap=", "--no-prune-tags", "--no-filter")
    return _transfer(git, *_FETCH, *options, "--", remote, *refspecs)


def try_push(git: Git, remote: str, branch: str, old: str | None, new: str) -> str:
    """Move the remote's branch to `new`, only if it is at `old`. With no `old`, create it."""
    only_from_old = f"--force-with-lease=refs/heads/{branch}:{old or ''}"
    return _transfer(git, *_PUSH, only_from_old, "--", remote, f"{new}:refs/heads/{branch}")


def try_push_lfs_files(git: Git, remote: str, commit: str) -> str:
    return _transfer(git, "lfs", "push", remote, commit)


def _transfer(git: Git, *args: str) -> str:
    try:
        # By default one damaged branch, even another task's, would stop every fetch.
        result = attempt(git.with_env(GIT_REF_PARANOIA="0"), *args)
    except GitError as error:
        return error.problem
    if result.returncode == 0:
        return ""
    verdicts = re.findall(r"^!\t\S+\t(.*)", os.fsdecode(result.stdout), re.MULTILINE)
    lines = [line.strip() for line in os.fsdecode(result.stderr).splitlines()]
    said = [line for line in lines if line and not line.startswith(("hint:", "error: failed"))]
    return without_url_logins("\n".join(verdicts + said[-20:])) or "git gave no reason"
