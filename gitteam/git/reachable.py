"""Copying the objects that some commits or tags reach, and no others, out of a repository."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.objects import object_ids
from gitteam.git.process import raw, run
from gitteam.git.repo import Repo

# Deltas that exist are reused, but none is searched for. A missing object is never fetched.
_PACK = ("pack-objects", "-q", "--non-empty", "--window=0", "--delta-base-offset")
_ALLOW_MISSING = "--missing=allow-any"


def pack_reachable(
    repo: Repo,
    folder: Path,
    wanted: Iterable[str],
    present: Iterable[str],
    *,
    checked_out: Collection[str] = (),
    durable: bool,
) -> None:
    """Add to the object folder `folder` a pack of what `wanted` reaches and `present` does not.

    A partial clone fetches a commit's files at its checkout, which may be after the commit was
    packed. So there, the files of the commits `checked_out` are added unless `folder` has them.
    """
    source = repo.git.env.get("GIT_OBJECT_DIRECTORY", str(repo.common_dir / "objects"))
    quoted = source.replace("\\", "\\\\").replace('"', '\\"')
    git = _without_rewritten_history(repo.git).with_settings("pack.compression=1")
    if not durable:
        git = git.with_settings("core.fsync=none")
    # git writes its temporary files to the object folder, which must not be the user's.
    git = git.with_env(
        GIT_OBJECT_DIRECTORY=str(folder), GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"'
    )
    packs, revisions = folder / "pack", _revisions(wanted, present)
    packs.mkdir(parents=True, exist_ok=True)
    if not is_partial_clone(repo):
        raw(git, *_PACK, "--revs", _ALLOW_MISSING, str(packs / "pack"), stdin=revisions)
        return
    # Only rev-list can go on past a missing tree.
    listing = ("rev-list", "--objects", _ALLOW_MISSING)
    objects = raw(git, *listing, "--stdin", stdin=revisions)
    if checked_out:
        objects += raw(git, *listing, "--no-walk", *checked_out, "--")
    kept = (f"--keep-pack={pack.name}" for pack in packs.glob("*.pack"))
    raw(git, *_PACK, *kept, str(packs / "pack"), stdin=objects)


def is_partial_clone(repo: Repo) -> bool:
    return any(repo.common_dir.glob("objects/pack/*.promisor"))


def unreachable(git: Git, ids: Collection[str], tips: Collection[str]) -> set[str]:
    """Return those of the commits and tags `ids` that no longer exist, or that no tip reaches."""
    if not ids:
        return set()
    existing = set(object_ids(git, *ids)) - {""}
    options = ("--objects", "--no-object-names", "--filter=tree:0", _ALLOW_MISSING, "--stdin")
    git = _without_rewritten_history(git)
    listed = run(git, "rev-list", *options, stdin=_revisions(existing, tips)).split()
    return set(ids) - existing.difference(listed)


def _without_rewritten_history(git: Git) -> Git:
    """A workspace has neither the user's replace refs nor their grafts."""
    return git.with_env(GIT_NO_REPLACE_OBJECTS="1", GIT_GRAFT_FILE=f"{os.devnull}/none")


def _revisions(wanted: Iterable[str], unwanted: Iterable[str]) -> bytes:
    lines = (*wanted, *(f"^{each}" for each in unwanted))
    return "".join(f"{line}\n" for line in lines).encode()
