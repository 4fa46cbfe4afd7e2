"""Reads the records of a transcript, and tells which of them are damaged."""

import json
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from gitteam.agent.base import Outcome
from gitteam.errors import GitteamError
from gitteam.model.messages import PromptPrefix
from gitteam.records import NUMBER, Record, Shape, from_record, has_shape, read_lines

VERSION = 1
_MAX_BYTES = 100_000_000
_MAX_LINES = 500_000
LIMIT = f"the limit of {_MAX_BYTES:,} bytes or {_MAX_LINES:,} lines"

_RECORD_SHAPES: dict[str, Shape] = {
    "start": {"setup": dict, "messages": list, "summary": str},
    "note": {"id": str | None, "text": str, "reminder": bool},
    "reply": {"content": list, "stop_reason": str, "tokens": int, "cost_usd": NUMBER},
    "result": {"id": str, "text": str, "is_error": bool, "ends_turn": bool},
    "end": {"outcome": dict},
}
_BLOCK_SHAPES: dict[str, Shape] = {
    "text": {"text": str},
    "tool_use": {"id": str, "name": str},
    "server_tool_use": {"id": str},
}


def read_transcript(path: Path) -> tuple[list[Record | None], int]:
    """Return a record for each complete line, or None if it is damaged, and those lines' size."""
    if is_over_limit(path):
        raise GitteamError(f"{path} is over {LIMIT}.", "`gitteam doctor --repair` sets it aside.")
    lines, size = read_lines(path, VERSION)
    return [well_formed(line) if line and _is_whole(line) else None for line in lines], size


def is_over_limit(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return path.stat().st_size > _MAX_BYTES or any(islice(file, _MAX_LINES, None))
    return False


def well_formed(record: Record) -> Record:
    """Replace each lone surrogate with U+FFFD, since no request that holds one can be encoded."""
    text = json.dumps(record, ensure_ascii=False)
    # UTF-16 also joins the two halves of a pair, which a stream may have sent apart.
    replaced = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return record if replaced == text else dict(json.loads(replaced))


def _is_whole(record: Record) -> bool:
    shape = _RECORD_SHAPES.get(str(record.get("type")))
    if not shape or not has_shape(record, shape):
        return False
    match record["type"]:
        case "start":
            prefix = from_record(PromptPrefix, record["setup"])
            return prefix is not None and all(map(_is_message, record["messages"]))
        case "note":
            media = record.get("media", [])
            return isinstance(media, list) and all(map(_is_block, media))
        case "reply":
            return all(map(_is_block, record["content"]))
        case "end":
            return from_record(Outcome, record["outcome"]) is not None
    return True


def _is_message(message: Any) -> bool:
    if not has_shape(message, {"role": str, "content": list}):
        return False
    return all(map(_is_block, message["content"]))


def _is_block(block: Any) -> bool:
    if not has_shape(block, {"type": str}):
        return False
    if block["type"] == "tool_use" and "input" not in block:
        return False
    return has_shape(block, _BLOCK_SHAPES.get(block["type"], {}))
