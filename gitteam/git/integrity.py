"""Finding damaged refs, objects and indexes. Where git cannot list them, this reads the files."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.process import attempt, raw
from gitteam.git.refs import set_refs

_CHUNK_BYTES = 2**16
_RECENT_LOG_BYTES = 2048


def is_whole(git: Git, commit: str, since: str | None = None) -> bool:
    """Tell whether git can read all objects that `commit` needs and `since` does not."""
    known = [f"^{since}"] if since else []
    options = ("--verify-objects", "--quiet")
    return attempt(git, "rev-list", *options, commit, *known, "--").returncode == 0


def is_broken_ref(git: Git, ref: str) -> bool:
    """Tell whether `ref` exists but holds no id, or the id of an object that cannot be read."""
    listed = attempt(git, "for-each-ref", "--format=%(objecttype) %(tree)", ref)
    return listed.returncode != 0 or b"broken ref" in listed.stderr


def readable_ancestors(git: Git, commit: str) -> list[str]:
    """List `commit` and its first parents, newest first, as far back as they can be read."""
    return attempt(git, "rev-list", "--first-parent", commit, "--").stdout.decode().split()


def logged_ids(git_dir: Path, ref: str, *, only_recent: bool = False) -> list[str]:
    """List the ids in a ref's log, newest first. git refuses to show that of a broken ref."""
    try:
        with (git_dir / "logs" / ref).open("rb") as file:
            if only_recent:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _RECENT_LOG_BYTES))
            log = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [each.decode() for each in reversed(re.findall(rb"(?m)^\w+ ([0-9a-f]{40,64}) ", log))]


def replace_ref(git: Git, git_dir: Path, ref: str, commit: str | None) -> None:
    """Point a ref at `commit`, or delete it, even if it is broken."""
    if is_broken_ref(git, ref) and (git_dir / ref).is_file():
        (git_dir / ref).unlink()  # git refuses to write over a file that holds no id.
    if not commit:
        raw(git, "update-ref", "-d", ref)
        return
    set_refs(git, {ref: commit})
    # An entry of the log that leads to a missing object would stop `git gc`.
    never = ("--expire=never", "--expire-unreachable=never")
    attempt(git, "reflog", "expire", "--stale-fix", *never, ref)


def corrupt_objects(git_dir: Path) -> Iterator[Path]:
    """Yield each loose object that cannot be unpacked. git never writes such a file again."""
    for file in git_dir.glob("objects/[0-9a-f][0-9a-f]/*"):
        if re.fullmatch(r"[0-9a-f]{38,62}", file.name) and not _unpacks(file):
            yield file


def _unpacks(file: Path) -> bool:
    unpacker = zlib.decompressobj()
    try:
        with file.open("rb") as packed:
            while chunk := packed.read(_CHUNK_BYTES):
                unpacker.decompress(chunk)
    except zlib.error:
        return False
    except FileNotFoundError:  # git has just packed it.
        return True
    return unpacker.eof


def is_whole_index(file: Path) -> bool:
    """Check an index file against the checksum at its end, which git itself does not read."""
    data = file.read_bytes() if file.is_file() else b""
    sums = (hashlib.sha1(data[:-20]).digest(), hashlib.sha256(data[:-32]).digest())
    return data.startswith(b"DIRC") and data.endswith(sums)
