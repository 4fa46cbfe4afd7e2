"""Merges CooperBench's pairs of features by the gate's rule, with no model and no clone."""

import os
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from io import BytesIO
from pathlib import Path

from benchmarks.cooperbench.dataset import Pair, read_pairs
from benchmarks.cooperbench.patches import Hunk, apply, base_for, read_patch
from benchmarks.figure import Figure
from gitteam.git.command import Git
from gitteam.git.insertions import keep_both
from gitteam.git.merges import merge_texts
from gitteam.review.change.weakened_checks import TEST_FILE

FOLDER_VARIABLE = "GITTEAM_BENCH_COOPERBENCH"
WHAT = "CooperBench's conflicting pairs that need no teammate"


class Merge(IntEnum):
    """A pair counts as the highest of its files."""

    CLEAN = 0
    KEPT_BOTH = 1
    NEEDS_TEAMMATE = 2
    LOST_LINES = 3


def measure(_: Path) -> Iterator[Figure]:
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        yield Figure(WHAT, f"not measured: set {FOLDER_VARIABLE} to a clone of CooperBench")
        return
    counts = Counter(map(replay, read_pairs(Path(folder))))
    kept, lost = counts[Merge.KEPT_BOTH], counts[Merge.LOST_LINES]
    conflicts = counts.total() - counts[Merge.CLEAN]
    share = f"{kept / max(conflicts, 1):.0%} ({kept} of {conflicts}; {counts.total()} pairs in all)"
    yield Figure(WHAT, share)
    yield Figure("Those merges that lose a line of either side", str(lost), "none", not lost)


def replay(pair: Pair) -> Merge:
    first, second = (read_patch(feature.patch) for feature in pair.features)
    # The set's authors leave test files out of their own count of conflicts.
    names = (name for name in first.keys() & second.keys() if not TEST_FILE.search(name))
    return max((merge_file(first[name], second[name]) for name in names), default=Merge.CLEAN)


def merge_file(first: list[Hunk], second: list[Hunk]) -> Merge:
    base = base_for(first + second)
    old, ours, theirs = map(b"".join, (base, apply(base, first), apply(base, second)))
    if merge_texts(Git(Path("/")), [("first", ours), ("base", old), ("second", theirs)]).is_clean:
        return Merge.CLEAN
    # The gate does not join two new files of one name.
    merged = keep_both(old, ours, theirs) if base else None
    if merged is None:
        return Merge.NEEDS_TEAMMATE
    if keeps(merged, base, first, second) and keeps(merged, base, second, first):
        return Merge.KEPT_BOTH
    return Merge.LOST_LINES


def keeps(merged: bytes, base: list[bytes], side: list[Hunk], other: list[Hunk]) -> bool:
    """Tell whether `merged` has the side's lines in order, but for those that the other removed."""
    removed = {n for hunk in other for n in hunk.removed}
    expected = apply([b"" if n in removed else line for n, line in enumerate(base)], side)
    remaining = iter(BytesIO(merged))
    return all(line in remaining for line in expected if line)
