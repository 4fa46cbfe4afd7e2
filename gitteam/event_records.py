"""Reads events from a log in which some lines may be damaged."""

from pathlib import Path
from typing import TypeVar

from gitteam.events import _TYPES, VERSION, Event
from gitteam.records import Record, from_record, parse_record
from gitteam.storage import complete_lines

_E = TypeVar("_E", bound=Event)


def parse_event(record: Record | None) -> Event | None:
    """Return None if the record is damaged, or is of a type that this version does not know."""
    event_type = _TYPES.get(str(record.get("type"))) if record else None
    return from_record(event_type, record) if event_type else None


def events_of_type(path: Path, event_type: type[_E]) -> list[_E]:
    """Return all events of one type, without parsing the others."""
    mark = f'"type": "{event_type.__name__}"'.encode()
    lines, _ = complete_lines(path)
    records = (parse_record(line, VERSION, path) for line in lines if mark in line)
    return [event for event in map(parse_event, records) if isinstance(event, event_type)]
