"""Reads a board without the tasks that finished long ago, which on an old board are nearly all.

A cache names their files by object id, so it cannot be out of date: a task that changes gets
another id, and is read again.
"""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gitteam.board import taskfile
from gitteam.board.index import Index
from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.git.branch import Branch
from gitteam.records import read_record
from gitteam.storage import write_atomically

NEWEST_READ = 100
"""So many completed tasks are always read, and as many cancelled ones."""
_VERSION = 1
_FINISHED = ("completed", "cancelled")


def load_without_old_tasks(index: Index, branch: Branch, cache: Path) -> Counter[str]:
    """Fill a new index. Return how many tasks of each status it lacks."""
    tip, known = branch.tip(), _read_cache(cache)
    blobs = branch.changed_ids(None, tip)
    left_out = {path: blob for path, blob in blobs.items() if blob in known}
    index.add_files(tip, {path: blob for path, blob in blobs.items() if path not in left_out})
    open_tasks = (task for task in index.tasks().values() if not task.finished)
    awaited = {taskfile.path_of(other) for task in open_tasks for other in task.waits_on}
    index.add_files(tip, {path: left_out.pop(path) for path in awaited & left_out.keys()})
    tasks = index.tasks()
    if tip == branch.tip():  # Otherwise `tasks` may be newer than `blobs`.
        _extend_cache(cache, known, _old_blobs(tasks, blobs))
    return Counter(known[blob] for blob in left_out.values())


def _old_blobs(tasks: Mapping[str, Task], blobs: Mapping[str, str]) -> dict[str, str]:
    old = {}
    for status in _FINISHED:
        for task in [task for task in tasks.values() if task.status == status][:-NEWEST_READ]:
            old[blobs[taskfile.path_of(task.id)]] = status
    return old


def _read_cache(cache: Path) -> dict[str, str]:
    """Map the object id of each old task's file to its status."""
    with suppress(OSError, GitteamError):
        if record := read_record(cache, _VERSION, dict.fromkeys(_FINISHED, str)):
            return {blob: status for status in _FINISHED for blob in record[status].split()}
    return {}


def _extend_cache(cache: Path, known: dict[str, str], old: dict[str, str]) -> None:
    if old.keys() <= known.keys():
        return
    rows = (known | old).items()
    lists = {status: " ".join(blob for blob, its in rows if its == status) for status in _FINISHED}
    with suppress(OSError):
        write_atomically(cache, json.dumps({"version": _VERSION, **lists}).encode(), durable=False)
