"""Turns a numbered plan, as Kiro and spec-kit write it, into tasks that keep its order."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise

from gitteam.board.task import Task
from gitteam.team.user.importing.base import MAX_DEPENDENCIES, Import, check_limit
from gitteam.team.user.importing.checklist import Item
from gitteam.text import one_line

_LABEL = r"T\d++[a-z]?|\d++(?:\.\d++)*+"
_LABELLED_TITLE = re.compile(r"[*\[]*+(T\d++[a-z]?\b|\d++(?:\.\d++)++|\d++(?=\.))[*\].:]*+\s")
_RANGE = r"\s?(?:[-\u2013]|to|through)\s?"
_DEPENDS_ON = re.compile(
    r"\b(?:depends?(?: on)?|dependenc(?:y|ies)|blocked by|(?:after|requires)(?= T\d))"
    rf"[*_: ]++(?:tasks? )?((?:{_LABEL})(?:(?:{_RANGE}|[, ]++(?:and |& )?)(?:{_LABEL}))*+)",
    re.IGNORECASE,
)
_REFERENCE = re.compile(rf"({_LABEL})(?:{_RANGE}({_LABEL}))?", re.IGNORECASE)
_PARALLEL = " [P]"
_WAVES = re.compile(r'^\{\s*+"waves"', re.MULTILINE)


def is_plan(items: Sequence[Item]) -> bool:
    return sum(1 for item in items if _label(item)) > len(items) / 2


class Plan:
    def __init__(self, file: str, text: str, items: list[Item], new_id: Callable[[], str]) -> None:
        self._file, self._items = file, items
        self._waves = _read_waves(text)
        self._position = {item: position for position, item in enumerate(items)}
        self._by_label = {_label(item): item for item in items}
        # An item such as `2.` with no text of its own is only a heading for `2.1`, `2.2` and so on.
        self._under: dict[Item, list[Item]] = defaultdict(list)
        for item in items:
            if parent := self._parent(item):
                self._under[parent].append(item)
        self._headings = {item for item in self._under if not item.body}
        work = (item for item in items if not item.done and item not in self._headings)
        self._ids = {item: new_id() for item in work}

    def add_to(self, result: Import) -> None:
        for item in self._items:
            if item in self._headings and not item.done:
                result.notices.append(f"Skipped `{one_line(item.title)}`: it only groups others.")
        stated: dict[Item, list[Item]] = defaultdict(list)
        for count, (item, other) in enumerate(self._stated_dependencies(result), start=1):
            check_limit(count, MAX_DEPENDENCIES, "dependencies")
            if other in self._ids and other is not item:
                stated[item].append(other)
        steps = self._steps()
        step_of = {item: number for number, step in enumerate(steps) for item in step}
        if any(step_of[other] > step_of[item] for item in stated for other in stated[item]):
            result.notices.append(
                f"An item of {self._file} depends on a later one, so only the dependencies that "
                "the file states are kept, and not its order."
            )
            implied: dict[Item, list[Item]] = {}
        else:
            implied = _earlier_steps(steps)
        for item, task_id in self._ids.items():
            after = dict.fromkeys(self._ids[each] for each in stated[item] + implied.get(item, []))
            result.add(
                Task(id=task_id, title=_title(item), body=self._body(item), after=tuple(after))
            )

    def _parent(self, item: Item) -> Item | None:
        number = _label(item).rpartition(".")[0]
        return self._by_label.get(number) if number else None

    def _steps(self) -> list[list[Item]]:
        """Group the open items into steps. Those of one step may be worked on at the same time."""
        if not self._waves:
            return [list(step) for _, step in groupby(self._ids, _parallel_group)]
        # An item that no wave names, such as a checkpoint, follows everything above it.
        steps: dict[tuple[int, int], list[Item]] = defaultdict(list)
        latest_wave = -1
        for item in self._ids:
            if (wave := self._waves.get(_label(item))) is None:
                steps[latest_wave, self._position[item] + 1].append(item)
            else:
                steps[wave, 0].append(item)
                latest_wave = max(latest_wave, wave)
        return [steps[key] for key in sorted(steps)]

    def _stated_dependencies(self, result: Import) -> Iterator[tuple[Item, Item]]:
        """Pair each open item with those that words such as "depends on T010, T012-T014" name."""
        for item in self._ids:
            references = ", ".join(_DEPENDS_ON.findall(f"{item.title}\n{item.body}"))
            for found in _REFERENCE.finditer(references):
                first, last = (self._by_label.get(label or found[1]) for label in found.groups())
                if first and last:
                    named = self._items[self._position[first] : self._position[last] + 1]
                    yield from ((item, other) for other in (*named, *self._under.get(last, ())))
                else:
                    result.notices.append(
                        f"{_label(item) or 'An item'} depends on {found[0]}, which is not in "
                        f"{self._file}. That dependency is dropped."
                    )

    def _body(self, item: Item) -> str:
        parent = self._parent(item)
        section = one_line(parent.title if parent else item.heading, 200)
        facts = [f"From the plan in {self._file}" + (f', under "{section}".' if section else ".")]
        if item.mark:
            facts.append("The plan marks it as started, so look for work that is already there.")
        if item.optional:
            facts.append("The plan marks it as optional.")
        return f"{item.body}\n\n{' '.join(facts)}"


def _label(item: Item) -> str:
    found = _LABELLED_TITLE.match(item.title)
    return found[1] if found else ""


def _title(item: Item) -> str:
    """Leave out the marks that only say when the item can start."""
    title = item.title.replace(_PARALLEL, "", 1)
    start, _, note = title.rpartition(" (")
    return start if start and _DEPENDS_ON.fullmatch(note.removesuffix(")")) else title


def _parallel_group(item: Item) -> Hashable:
    return item.heading if _PARALLEL in item.title else item


def _earlier_steps(steps: list[list[Item]]) -> dict[Item, list[Item]]:
    """Make each item wait for the step before. None waits for an optional item."""
    waits: dict[Item, list[Item]] = {}
    required: list[Item] = []
    for earlier, step in pairwise(steps):
        required = [item for item in earlier if not item.optional] or required
        waits |= dict.fromkeys(step, required)
    return waits


def _read_waves(text: str) -> dict[str, int]:
    """Map labels to their wave in Kiro's dependency graph, if the file has one."""
    if found := _WAVES.search(text):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            waves = json.JSONDecoder().raw_decode(text, found.start())[0]["waves"]
            return {str(label): n for n, wave in enumerate(waves) for label in wave["tasks"]}
    return {}
