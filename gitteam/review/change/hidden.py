"""Keeps from a reviewer the changes to files that a `Read` rule forbids."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from gitteam.review.change.diff import FileChange

IsHidden = Callable[[str], bool]

_FORBIDDEN = "a rule forbids reading it"


def without_hidden(changes: Sequence[FileChange], is_hidden: IsHidden) -> list[FileChange]:
    return [
        replace(change, patch="", left_out=_FORBIDDEN)
        if is_hidden(change.path) or is_hidden(change.old_path)
        else change
        for change in changes
    ]


def commit_without_hidden(shown: bytes, is_hidden: IsHidden) -> bytes:
    """Leave the hidden files' patches out of a commit as git shows it."""
    kept = []
    for part in re.split(rb"^(?=diff --)", shown, flags=re.MULTILINE):
        header = os.fsdecode(part.partition(b"\n")[0])
        paths = re.split(r'^diff --\w+ "?(?:a/)?|"? "?b/', header.removesuffix('"'))[1:]
        is_forbidden = header.startswith("diff --") and any(map(is_hidden, paths))
        kept.append(
            os.fsencode(f"{header}\n[Not shown: {_FORBIDDEN}.]\n") if is_forbidden else part
        )
    return b"".join(kept)
