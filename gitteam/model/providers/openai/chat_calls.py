"""Joins the pieces of a Chat Completions stream's tool calls.

OpenAI numbers each call and gives it an id. Other servers leave out either, give every call the
same number, or repeat the tool's name in each piece.
"""

import json
from dataclasses import dataclass, field

from gitteam.model.messages import INVALID_INPUT, ContentBlock, tool_input
from gitteam.model.providers.openai.translation import Json, call_block


@dataclass
class _Call:
    index: int | None
    id: str | None = None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    native: Json = field(default_factory=dict)
    """Any other fields, such as Gemini's thought signature."""

    @property
    def has_whole_arguments(self) -> bool:
        text = "".join(self.arguments).strip()
        return text.endswith("}") and INVALID_INPUT not in tool_input(text)


class StreamedCalls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def add(self, piece: Json) -> int:
        """Add a piece to its call, and return how many characters it brought."""
        function = piece.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        index, call_id = piece.get("index"), piece.get("id")
        call = self._continued(index, call_id, name, arguments)
        if not call:
            self._calls.append(call := _Call(index))
        call.id = call.id or call_id
        if name != call.name:
            call.name += name
        call.arguments.append(arguments)
        known = ("index", "id", "type", "function")
        call.native |= {key: value for key, value in piece.items() if value and key not in known}
        return len(name) + len(arguments)

    def blocks(self) -> list[ContentBlock]:
        if not all(call.name for call in self._calls):
            raise ValueError("a tool call has no name")
        return [call_block(c.id, c.name, "".join(c.arguments), c.native) for c in self._calls]

    def _continued(
        self, index: int | None, call_id: str | None, name: str, arguments: str
    ) -> _Call | None:
        """Return the call that a piece belongs to, or None if it starts a new one."""
        candidates = [call for call in self._calls if index in (None, call.index)]
        same_id = [call for call in candidates if call_id and call.id == call_id]
        if not candidates:
            return None
        call = (same_id or candidates)[-1]
        if not (name and call.name):
            return call
        if call_id and not same_id:
            return None
        is_other_tool = name != call.name
        if call.has_whole_arguments:
            return None if is_other_tool or arguments or not same_id else call
        return None if is_other_tool and index is None else call
