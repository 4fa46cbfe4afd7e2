"""Loads the latest run's view from the event log, and caches it so that a long run is read once."""

import hashlib
import json
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from gitteam import events as ev
from gitteam.errors import GitteamError
from gitteam.records import read_record
from gitteam.storage import write_atomically
from gitteam.ui.cost import Spend
from gitteam.ui.log import latest_run_offset
from gitteam.ui.run_view import GateProgress, Member, RunView

_VERSION = 1
_SHAPE = {"offset": int, "view": dict, "checksum": str}
_CLASSES = {kind.__name__: kind for kind in (RunView, Member, GateProgress, Spend)}
_BYTES_WORTH_CACHING = 100_000
_LOG_BYTES_CHECKED = 1000


def load_view(log: Path) -> tuple[RunView, int]:
    """Return the view, and the offset in the log of the first event that it lacks. It blocks."""
    view, start = _read_cache(log) or (RunView(), 0)
    if not start or latest_run_offset(log, after=start):
        view, start = RunView(), latest_run_offset(log)
    events, end = ev.read_events(log, start)
    for event in events:
        view.apply(event)
    if end - start >= _BYTES_WORTH_CACHING:
        _write_cache(log, view, end)
    return view, end


def _cache_file(log: Path) -> Path:
    return log.with_name("status-cache.json")


def _read_cache(log: Path) -> tuple[RunView, int] | None:
    """Return None unless the cache is whole, and was made from this log."""
    with suppress(OSError, GitteamError, TypeError):  # Another release may have other fields.
        cache = read_record(_cache_file(log), _VERSION, _SHAPE)
        if cache and cache["checksum"] == _checksum(log, cache["offset"], cache["view"]):
            return _decoded(cache["view"]), cache["offset"]
    return None


def _write_cache(log: Path, view: RunView, offset: int) -> None:
    with suppress(OSError):
        encoded = _encoded(view)
        checksum = _checksum(log, offset, encoded)
        cache = {"version": _VERSION, "offset": offset, "view": encoded, "checksum": checksum}
        write_atomically(_cache_file(log), json.dumps(cache).encode(), durable=False)


def _checksum(log: Path, offset: int, encoded_view: object) -> str:
    with log.open("rb") as file:
        file.seek(max(offset - _LOG_BYTES_CHECKED, 0))
        last_bytes = file.read(_LOG_BYTES_CHECKED)
    return hashlib.sha256(last_bytes + json.dumps([offset, encoded_view]).encode()).hexdigest()


def _encoded(value: Any) -> Any:
    if isinstance(value, ev.Event):
        return {"event": ev.to_record(value)}
    if is_dataclass(value):
        return {"class": type(value).__name__, "fields": _encoded(vars(value))}
    if isinstance(value, dict):
        return {"items": {key: _encoded(item) for key, item in value.items()}}
    return value


def _decoded(value: Any) -> Any:
    match value:
        case {"event": record}:
            return ev.parse_event(record)
        case {"class": name, "fields": fields}:
            return _CLASSES[name](**_decoded(fields))
        case {"items": items}:
            return {key: _decoded(item) for key, item in items.items()}
    return value
