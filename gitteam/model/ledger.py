"""The ledger, which has a line for each model call. It and the event log fill each other's gaps."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from gitteam.events import ModelCalled, events_of_type
from gitteam.paths import TeamPaths
from gitteam.records import NUMBER, Record, Shape, from_record, has_shape, parse_record
from gitteam.storage import append_record, lines_of

VERSION = 1
_SHAPE: Shape = {
    "time": NUMBER,
    "run": str,
    "task_id": str | None,
    "tokens": int,
    "cost_usd": int | float | None,
}


def entry_for(call: ModelCalled, run_id: str) -> Record:
    prompt_tokens = call.input_tokens + call.cache_read_tokens + call.cache_write_tokens
    return {
        "version": VERSION,
        "time": call.time,
        "run": run_id,
        "member": call.member,
        "task_id": call.task_id,
        "role": call.role,
        "model": call.model,
        "tokens": prompt_tokens + call.output_tokens,
        "cost_usd": call.cost_usd,
    }


def is_entry(record: Record) -> bool:
    return has_shape(record, _SHAPE)


def read_entries(ledger: Path) -> list[Record]:
    """A last line that lacks only its line end counts, since the next append completes it."""
    records = (parse_record(line, VERSION, ledger) for line, _ in lines_of(ledger))
    return [record for record in records if record and is_entry(record)]


def total_of(entries: Sequence[Record]) -> tuple[float, int]:
    """Return the dollars that these calls cost, and the tokens of those with no known price."""
    usd = sum(entry["cost_usd"] or 0 for entry in entries)
    return usd, sum(entry["tokens"] for entry in entries if entry["cost_usd"] is None)


def entries_by_task(ledger: Path) -> dict[str | None, list[Record]]:
    by_task: dict[str | None, list[Record]] = {}
    for entry in read_entries(ledger):
        by_task.setdefault(entry["task_id"], []).append(entry)
    return by_task


def add_entries(ledger: Path, entries: Iterable[Record]) -> None:
    for entry in entries:
        append_record(ledger, entry)


def missing_events(paths: TeamPaths, run_id: str) -> list[ModelCalled]:
    """Return an event for each call of the run that only the ledger has. Its tokens are input."""
    entries = [entry for entry in read_entries(paths.ledger) if entry["run"] == run_id]
    logged = {call.time for call in events_of_type(paths.events, ModelCalled)}
    unknown = {"output_tokens": 0, "cache_read_tokens": 0, "cache_write_tokens": 0, "seconds": 0}
    calls = (
        from_record(ModelCalled, {**entry, **unknown, "input_tokens": entry["tokens"]})
        for entry in entries
        if entry["time"] not in logged
    )
    return list(filter(None, calls))


def missing_entries(paths: TeamPaths, run_id: str) -> list[Record]:
    """Return an entry for each call of the run that the event log has and the ledger lacks."""
    # A call reaches the ledger first, so the events are read first.
    calls = [call for call in events_of_type(paths.events, ModelCalled) if call.run == run_id]
    stored = {entry["time"] for entry in read_entries(paths.ledger) if entry["run"] == run_id}
    return [entry_for(call, run_id) for call in calls if call.time not in stored]
