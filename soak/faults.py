"""The kinds of fault, the points at which they can happen, and the order in which to try them."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import count


class Kind(StrEnum):
    FILE_KILL = "file: kill"
    FILE_FULL_DISK = "file: full disk"
    FILE_REFUSED = "file: refused permission"
    FILE_NO_DESCRIPTORS = "file: no descriptors"
    FILE_TORN = "file: torn write"
    FILE_TORN_KILL = "file: torn write and kill"
    GIT_KILL_BEFORE = "git: kill before"
    GIT_KILL_AFTER = "git: kill after"
    GIT_DIES_BEFORE = "git: dies before"
    GIT_DIES_PART_WAY = "git: dies part-way"
    GIT_DIES_AFTER = "git: dies after"
    GIT_FULL_DISK = "git: full disk"
    GIT_READ_ONLY = "git: read-only disk"
    GIT_NO_DESCRIPTORS = "git: no descriptors"
    GIT_SIZE_LIMIT = "git: file size limit"
    MODEL_KILL = "model: kill"
    MODEL_CUT = "model: cut stream"
    MODEL_OVERLOADED = "model: overloaded"
    MODEL_REFUSES = "model: refused request"
    STORED_EMPTY = "stored: empty"
    STORED_TRUNCATE = "stored: truncate"
    STORED_DELETE = "stored: delete"
    USER_COMMIT = "user: commit"
    USER_SWITCH_AWAY = "user: switch away"
    USER_SWITCH_BACK = "user: switch to the target"
    USER_STASH = "user: stash"

    @property
    def group(self) -> str:
        return self.partition(":")[0]


def kinds_of(*groups: str) -> set[Kind]:
    return {kind for kind in Kind if kind.group in groups}


@dataclass(frozen=True)
class Fault:
    scenario: str
    kind: Kind
    point: str
    """Who does what, and for which time, such as `work a: Index.commit git update-ref #2`."""

    def __str__(self) -> str:
        return f"{self.scenario} | {self.kind} | {self.point}"

    @classmethod
    def parse(cls, text: str) -> "Fault":
        scenario, kind, point = text.split(" | ")
        return cls(scenario, Kind(kind), point)

    def number(self, seed: int) -> int:
        """Return a random number that depends only on the seed and this fault."""
        return int.from_bytes(hashlib.sha256(f"{seed} {self}".encode()).digest())


class PointNames:
    """Numbers the repeats of each step separately, so that concurrent work changes no name."""

    def __init__(self) -> None:
        self._repeats: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def next(self, step: str) -> str:
        return f"{step} #{next(self._repeats[step])}"


def without_ids(path: str) -> str:
    """Replace what differs between runs: dates, hashes, random names and workspace numbers."""
    path = re.sub(r"\d{8}-\d{6}[-\w]*|\b[0-9a-f]{8,}\b|(?<=^tmp/)[^/]+", "*", path)
    path = re.sub(r"(?<=objects/)\w\w\b|(?<=tmp_obj_)\w+|(?<=gitteam-landing-)\w+", "*", path)
    return re.sub(r"coder-\d+", "coder-*", re.sub(r"/\d+(?=/|$)", "/*", path))


def in_order(faults: Iterable[Fault], seed: int) -> Iterator[Fault]:
    """Yield the kinds in turn, each at a point that has had the fewest faults so far."""
    left: defaultdict[Kind, list[Fault]] = defaultdict(list)
    for fault in sorted(faults, key=lambda fault: fault.number(seed)):
        left[fault.kind].append(fault)
    uses: Counter[str] = Counter()
    while any(left.values()):
        for candidates in filter(None, left.values()):
            fault = min(candidates, key=lambda candidate: uses[candidate.point])
            candidates.remove(fault)
            uses[fault.point] += 1
            yield fault
