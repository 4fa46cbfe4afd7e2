"""Stores what the person asked and said, as lists of remarks on the board.

Each task has a list. So have a run's goal, what is said to a whole run, and the team's notes. A
`link` in one list takes in another, so that a long goal is stored once.

A list is a file of JSON lines that only grows. Each line is sealed for that list with this
clone's key, so a line that was pushed from elsewhere or edited with plain git does not count.
"""

import json
import os
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from gitteam.board import taskfile
from gitteam.board.approval import Sealer
from gitteam.errors import GitteamError
from gitteam.git.branch import MAX_FILE_BYTES
from gitteam.records import from_record, parse_record

VERSION = 1
FOLDER = "remarks"
NOTES_LIST = "team/notes"

Kind = Literal[
    "goal",
    "attachment",
    "comment",
    "order",
    "mail",
    "edit",
    "answer",
    "approval",
    "rejection",
    "retry",
    "note",
    "note_addition",
    "link",
]


@dataclass(frozen=True, kw_only=True)
class Remark:
    kind: Kind
    text: str
    about: str = ""
    """What it refers to: the question or plan, the edited field, a recipient, or a name."""
    author: str = "user"
    """`user`, a member of the team, or `@` and a login on the code host."""
    binding: bool = True
    """False if the author may give no orders. The remark is then only information."""
    attachment: str = ""
    """The name under which attachments.py keeps its file."""
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    """A list takes each id only once, so adding a remark with a fixed id can be repeated."""
    time: float = field(default_factory=time.time)
    list_name: str = ""
    """The list that holds it. The board sets this."""


def goal_list(run_id: str) -> str:
    """Name the list of a run's goal, with its attachments and comments."""
    return f"goal/{run_id}"


def run_list(run_id: str) -> str:
    """Name the list of what the person says in a run about no one task."""
    return f"run/{run_id}"


def link_to(list_name: str) -> Remark:
    return Remark(kind="link", text=list_name, id=f"link:{list_name}")


def path_of(list_name: str) -> str:
    if "/" in list_name:
        return f"{FOLDER}/{list_name}.jsonl"
    shard_and_id = taskfile.path_of(list_name).removeprefix(taskfile.FOLDER).removesuffix(".md")
    return f"{FOLDER}{shard_and_id}.jsonl"


def load(list_name: str, data: bytes | None, sealer: Sealer) -> tuple[list[Remark], list[Remark]]:
    """Return the list's remarks that this clone has sealed, and those that it has not."""
    sealed: dict[str, Remark] = {}
    others = []
    for line in (data or b"").splitlines():
        try:
            record = parse_record(line, VERSION, path_of(list_name)) or {}
        except GitteamError:  # Another clone has a newer gitteam.
            continue
        seal = record.pop("seal", None)
        if not (remark := from_record(Remark, record)):
            continue
        if remark.list_name == list_name and seal == sealer.seal_of(record):
            sealed.setdefault(remark.id, remark)
        elif remark.kind != "link":
            others.append(remark)
    return list(sealed.values()), [remark for remark in others if remark.id not in sealed]


def appended(list_name: str, data: bytes | None, new: Iterable[Remark], sealer: Sealer) -> bytes:
    """Return the list's file with those of `new` that it does not have yet."""
    known = {remark.id for remark in load(list_name, data, sealer)[0]}
    lines = (data or b"").splitlines()
    for remark in new:
        if remark.id not in known:
            known.add(remark.id)
            lines.append(_sealed_line(replace(remark, list_name=list_name), sealer))
    data = b"".join(line + b"\n" for line in lines)
    if len(data) > MAX_FILE_BYTES:
        raise GitteamError(
            f"What was said about {list_name} would be over {MAX_FILE_BYTES:,} bytes.",
            "Commit long texts as files, and go on in a new task.",
        )
    return data


def said_during_work(remarks: Iterable[Remark]) -> list[Remark]:
    """Leave out what says what a task is, such as its goal, which is no concern of another."""
    kinds = ("mail", "answer", "approval", "rejection", "retry")
    return [remark for remark in remarks if remark.kind in kinds]


def in_force(own: Collection[str], lists: Mapping[str, list[Remark]]) -> list[Remark]:
    """Join the lists named `own` with the others, which they link to, oldest remark first."""
    joined = [
        remark
        for name, remarks in lists.items()
        for remark in remarks
        # The edits of a linked list hold the body of another task.
        if remark.kind != "link" and (name in own or remark.kind != "edit")
    ]
    return _without_replaced(sorted(joined, key=lambda remark: remark.time))


def _without_replaced(remarks: list[Remark]) -> list[Remark]:
    """Drop the edits and notes that their author wrote anew, and copies of one message."""
    kept: dict[str, Remark] = {}
    for remark in remarks:
        if remark.kind in ("edit", "note"):
            kept = {key: old for key, old in kept.items() if _topic(old) != _topic(remark)}
        kept.setdefault(remark.id, remark)
    return list(kept.values())


def _topic(remark: Remark) -> tuple[str, ...]:
    kind = "note" if remark.kind == "note_addition" else remark.kind
    return kind, remark.list_name, remark.about, remark.author


def _sealed_line(remark: Remark, sealer: Sealer) -> bytes:
    # Encoding replaces lone surrogates, so the seal is made for the text as it will be read.
    text = json.dumps({"version": VERSION, **asdict(remark)}, ensure_ascii=False)
    record = json.loads(text.encode(errors="replace"))
    return json.dumps({**record, "seal": sealer.seal_of(record)}, ensure_ascii=False).encode()
