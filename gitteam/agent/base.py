"""The Agent protocol, with the assignment that an agent takes and the outcome that it returns."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel

from gitteam.events import AgentSaid
from gitteam.model.messages import ContentBlock
from gitteam.roles.role import Role
from gitteam.workspace.base import Files, Workspace

Arguments = TypeVar("Arguments", bound=BaseModel)


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False
    ends_turn: bool = False


@dataclass(frozen=True)
class Tool(Generic[Arguments]):
    """A tool for the model. If `run` raises GitteamError, the model gets it as an error result."""

    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[Arguments], Awaitable[ToolResult]]
    concurrent: bool = False
    """It changes nothing, so it may run at the same time as other such calls."""
    repeatable: bool = False
    """It is safe to run again when its result was lost in a crash."""
    essential: bool = False
    """The assignment needs it, so a role's tool list cannot remove it."""
    writes: bool = False
    """It changes files or runs commands, so the assignment's `write_refusal` stops it."""
    schema: dict[str, Any] | None = None
    """Shown to the model in place of the schema of `arguments`."""


async def end_turn(_: BaseModel) -> ToolResult:
    """Run a tool that only ends the turn. Its arguments are then in the turn's outcome."""
    return ToolResult("Recorded.", ends_turn=True)


@dataclass(frozen=True)
class Note:
    """Text for the model. A note whose id is already in the conversation is not added again."""

    id: str
    text: str
    quiet: bool = False
    """It is sent with the next model call, but never causes one."""
    interrupts: bool = True
    """As a new prompt it may change the plan, so no call that a crash cut off is run again."""
    lasting: bool = False
    """A new context gets it whole, however long it is."""
    media: tuple[ContentBlock, ...] = ()
    """Pictures and PDF files, which follow the text."""


class Inbox(Protocol):
    async def unread(self) -> list[Note]: ...

    async def mark_read(self, ids: Sequence[str]) -> None:
        """Mark the notes as read. This is called once the transcript holds them."""


@dataclass(frozen=True)
class UnderReview:
    base: str
    paths: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """The work for one turn, which lasts until a tool ends it, the model stops or a cap is hit."""

    role: Role
    member: str
    conversation: str
    """The name of the conversation to start or resume. It must be valid as a file name."""
    prompts: Sequence[Note]
    files: Files
    workspace: Workspace | None = None
    """Without one, nothing can be written or run."""
    tools: Sequence[Tool[Any]] = ()
    """Tools for this assignment. The role decides which file, shell and subagent tools to add."""
    briefing: str = ""
    """Rules for this assignment, added to the system prompt after the role's own."""
    default_model: str | None = None
    """The model to use if the role names none. It defaults to the config's `model`."""
    must_call: str | None = None
    """The tool to remind the model of, twice, when it stops without ending the turn."""
    inbox: Inbox | None = None
    task_id: str | None = None
    write_refusal: Callable[[], str | None] = field(default=lambda: None)
    """While it returns a reason, tools that write or run commands fail with that reason."""
    before_request: Callable[[], Awaitable[None]] | None = None
    """Awaited before each model call."""
    on_write: Callable[[str], None] | None = None
    """Called after each Write or Edit with the file's path, relative to the root."""
    on_reply: Callable[[str], Awaitable[None]] | None = None
    """Called with each reply that calls no tool. If new mail arrives, it is not the turn's last."""
    retries: int | None = None
    """The most retries of one model call. By default they go on for about a minute."""
    may_remember: bool = True
    callers: tuple[Role, ...] = ()
    """The roles that a subagent works for. Their limits and hooks apply to it too."""
    loaded_skills: set[str] = field(default_factory=set)
    """A subagent shares this set with its caller, since a skill's guards bind both."""
    review: UnderReview | None = None
    """The change that a reviewer is to judge. It gets the instructions for those paths."""

    @property
    def model(self) -> str | None:
        return self.role.model or self.default_model

    @property
    def labels(self) -> dict[str, Any]:
        """The fields that tie an event to this assignment."""
        return {"member": self.member, "task_id": self.task_id}

    def said(self, text: str) -> AgentSaid:
        """Make the event for a reply. A subagent's must not pass for that of its caller."""
        return AgentSaid(text=text, subagent=self.role.name if self.callers else "", **self.labels)


Ending = Literal["tool", "reply", "silent", "budget", "turns", "stuck", "refusal", "error"]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    ending: Ending
    text: str = ""
    """The model's last message if the ending is `reply`, or else why the turn failed."""
    tool: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    cost_usd: float = 0
    tokens: int = 0
    unpriced_tokens: int = 0
    """The part of `tokens` that has no known price."""
    tool_uses: int = 0
    replayed: bool = field(default=False, compare=False)
    """The turn was already over, so nothing was called or spent this time."""


class Agent(Protocol):
    async def run(self, assignment: Assignment) -> Outcome:
        """Start or resume the conversation. It can be resumed after a cancellation too.

        A turn that is over and has no new prompt or mail returns its outcome again, at no cost.
        One that ended in `budget` or `error` is not over: it goes on from where it stopped.
        A failure of the model or the disk is returned as an outcome; only WorkspaceLost is raised.
        """
