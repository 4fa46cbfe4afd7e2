"""Commits on their way between two repositories. Calls block."""

from collections.abc import Iterable

from gitteam.git.command import Git

_FEWEST_KEPT_PACKED = 100


def pack(git: Git, wanted: Iterable[str], theirs: Iterable[str]) -> bytes:
    """What leads to `wanted`, without what the other side has through `theirs`."""
    asked = "".join(f"{each}\n" for each in theirs).encode()
    answers = git.run("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()
    common = (f"^{answer}" for answer in answers if " " not in answer)
    revisions = "".join(f"{each}\n" for each in (*wanted, *common)).encode()
    # --shallow also leaves out the files of commits that are no ancestors, as checkpoints are.
    options = ("--revs", "--thin", "--shallow", "--delta-base-offset", "--stdout", "-q")
    return git.raw("pack-objects", *options, stdin=revisions)


def unpack(git: Git, data: bytes) -> None:
    objects = int.from_bytes(data[8:12])
    if objects >= _FEWEST_KEPT_PACKED:
        git.raw("index-pack", "--stdin", "--fix-thin", stdin=data)
    elif objects:
        git.raw("unpack-objects", "-q", stdin=data)
