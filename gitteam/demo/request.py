"""The parts of a Messages API request that show which agent sent it."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

Block = dict[str, Any]


@dataclass(frozen=True)
class ReceivedRequest:
    body: dict[str, Any]

    @property
    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def first_message(self) -> str:
        """The text of the user messages that open the conversation."""
        opening = takewhile(lambda message: message["role"] == "user", self.body["messages"])
        return text_of([block for message in opening for block in blocks_of(message["content"])])

    def offers(self, tool: str) -> bool:
        return tool in self.tools


def blocks_of(content: str | list[Block]) -> list[Block]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(blocks: list[Block]) -> str:
    """Join the text of the blocks, including the text inside tool results."""
    return "\n".join(
        block["text"] if block["type"] == "text" else text_of(blocks_of(block.get("content", [])))
        for block in blocks
        if block["type"] in ("text", "tool_result")
    )
