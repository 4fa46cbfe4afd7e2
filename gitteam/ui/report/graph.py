"""The task graph, laid out from left to right: a task stands right of all that it waits on."""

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
    places: dict[str, tuple[int, int]]
    edges: list[str]
    """SVG paths."""
    width: int
    height: int


def lay_out(tasks: Mapping[str, Task]) -> Graph:
    waits = {task.id: [i for i in task.waits_on if i in tasks] for task in tasks.values()}
    if any(waits.values()):
        columns = _depths(waits)
    else:
        columns = {task_id: n % _COLUMNS_WITHOUT_EDGES for n, task_id in enumerate(tasks)}
    filled: Counter[int] = Counter()
    places = {}
    for task_id, column in columns.items():
        places[task_id] = (column * _COLUMN + 2, filled[column] * _ROW + 2)
        filled[column] += 1
    return Graph(
        places=places,
        edges=[
            _edge(places[other], places[task_id]) for task_id in waits for other in waits[task_id]
        ],
        width=max((x + NODE_WIDTH + 2 for x, _ in places.values()), default=0),
        height=max((y + NODE_HEIGHT + 2 for _, y in places.values()), default=0),
    )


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
