"""Lays out the task graph, with each task to the right of the tasks that it waits for."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from gitteam.board.task import Task

NODE_WIDTH, NODE_HEIGHT = 220, 46
_COLUMN, _ROW = NODE_WIDTH + 56, NODE_HEIGHT + 14
_COLUMNS_WITHOUT_EDGES = 4


@dataclass(frozen=True)
class Graph:
    positions: dict[str, tuple[int, int]]
    edges: list[str]
    """Each edge is an SVG path."""
    width: int
    height: int


def lay_out(tasks: Mapping[str, Task]) -> Graph:
    waits = {task.id: [dep for dep in task.waits_on if dep in tasks] for task in tasks.values()}
    if any(waits.values()):
        columns = _depths(waits)
    else:
        columns = {task_id: n % _COLUMNS_WITHOUT_EDGES for n, task_id in enumerate(tasks)}
    rows_used: Counter[int] = Counter()
    positions = {}
    for task_id, column in columns.items():
        positions[task_id] = (column * _COLUMN + 2, rows_used[column] * _ROW + 2)
        rows_used[column] += 1
    edges = [_edge(positions[other], positions[task]) for task in waits for other in waits[task]]
    width = max((x + NODE_WIDTH + 2 for x, _ in positions.values()), default=0)
    height = max((y + NODE_HEIGHT + 2 for _, y in positions.values()), default=0)
    return Graph(positions, edges, width, height)


def _depths(waits: dict[str, list[str]]) -> dict[str, int]:
    depths = dict.fromkeys(waits, 0)
    with suppress(CycleError):  # Only a board edited by hand has one, and `status` names it.
        for task_id in TopologicalSorter(waits).static_order():
            depths[task_id] = max((depths[other] + 1 for other in waits[task_id]), default=0)
    return depths


def _edge(source: tuple[int, int], target: tuple[int, int]) -> str:
    x1, y1 = source[0] + NODE_WIDTH, source[1] + NODE_HEIGHT // 2
    x2, y2 = target[0], target[1] + NODE_HEIGHT // 2
    return f"M{x1},{y1} C{x1 + 32},{y1} {x2 - 32},{y2} {x2},{y2}"
