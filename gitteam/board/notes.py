"""The blackboard: Markdown files beside the tasks."""

import re

from gitteam.board.draft import Draft
from gitteam.board.taskfile import MAX_TEXT
from gitteam.errors import GitteamError
from gitteam.text import one_line

FOLDER = "notes"
_NAME = re.compile(r"\w[\w.-]{0,79}(?<!\.md)(/\w[\w.-]{0,79})?")


def write(draft: Draft, name: str, text: str, append: bool) -> None:
    if not _NAME.fullmatch(name := name.removesuffix(".md")):
        raise GitteamError(
            f"`{one_line(name)}` cannot name a note.",
            "Use up to 80 letters, digits, `-`, `_` and `.`, as in `decisions` or `api/users`.",
        )
    path = f"{FOLDER}/{name}.md"
    if append and (earlier := text_of(draft.read(path)).rstrip()):
        text = f"{earlier}\n{text}"
    if len(text) > MAX_TEXT:
        raise GitteamError(
            f"The note has {len(text):,} characters; the limit is {MAX_TEXT:,}.",
            "Shorten it, or split it into several notes.",
        )
    draft.write(path, text.encode(errors="replace"))


def text_of(data: bytes | None) -> str:
    return (data or b"").decode("utf-8-sig", "replace")
