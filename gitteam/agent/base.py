"""The Agent seam. The built-in loop and outside agents implement it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel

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
    """A GitteamError that `run` raises reaches the model as an error result."""

    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[Arguments], Awaitable[ToolResult]]
    concurrent: bool = False
    """It changes nothing, so it may run beside other such calls."""
    repeatable: bool = False
    """It is safe to run again when a crash hid its result."""
    essential: bool = False
    """The job cannot be done without it, so no role can take it away."""
    writes: bool = False
    """It changes files or runs commands, so the assignment's `write_refusal` stops it."""
    schema: dict[str, Any] | None = None
    """Shown to the model in place of the schema of `arguments`."""


@dataclass(frozen=True)
class Note:
    """Text for the model. A conversation takes each id once, however often it is offered."""

    id: str
    text: str
    quiet: bool = False
    """It goes in with a model call that is due anyway, and never causes one."""


class Inbox(Protocol):
    async def unread(self) -> list[Note]: ...

    async def mark_read(self, ids: Sequence[str]) -> None:
        """Called once the transcript holds the notes."""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """One turn: it lasts until a tool ends it, the model stops or a cap is reached."""

    role: Role
    member: str
    conversation: str
    """The resume token, fit for a file name."""
    prompts: Sequence[Note]
    files: Files
    workspace: Workspace | None = None
    """Without one, nothing can be written or run."""
    tools: Sequence[Tool[Any]] = ()
    """The job's own tools. The role decides which file, shell and subagent tools join them."""
    briefing: str = ""
    """The job's rules, which follow the role's prompt whatever the role."""
    default_model: str | None = None
    """For a role that names none; otherwise the config's `model`."""
    must_call: str | None = None
    """The tool to remind the model of, twice, when it stops without ending the turn."""
    inbox: Inbox | None = None
    task_id: str | None = None
    write_refusal: Callable[[], str | None] = field(default=lambda: None)
    """While it gives a reason, tools that write or run commands fail with that reason."""
    before_request: Callable[[], Awaitable[None]] | None = None
    """Awaited before each model call; this is where a paused run waits."""
    on_write: Callable[[str], None] | None = None
    """Given the path, relative to the root, after each Write or Edit."""
    on_reply: Callable[[str], Awaitable[None]] | None = None
    """Given each plain reply, since new mail may keep it from being the turn's last."""
    retries: int | None = None
    """A cap on retries of one model call. Without it, they go on for about a minute."""
    may_remember: bool = True
    callers: tuple[Role, ...] = ()
    """For a subagent: whom it works for. Their limits and hooks hold for it too."""

    @property
    def labels(self) -> dict[str, Any]:
        """What its events carry."""
        return {"member": self.member, "task_id": self.task_id}


Ending = Literal["tool", "reply", "silent", "budget", "turns", "stuck", "refusal", "error"]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    ending: Ending
    text: str = ""
    """The last message for `reply`; for a failure, its cause in words for a person."""
    tool: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    cost_usd: float = 0
    tokens: int = 0
    tool_uses: int = 0
    replayed: bool = field(default=False, compare=False)
    """The turn was already over, so nothing was called or spent this time."""


class Agent(Protocol):
    async def run(self, assignment: Assignment) -> Outcome:
        """Start or resume the conversation. Cancelling leaves it fit to resume.

        A turn that is over and has no new prompt or mail gives its outcome again, for free.
        One that ended in `budget` or `error` is not over: it goes on from where it stopped.
        Trouble with the model or the disk is an outcome; only WorkspaceLost is raised.
        """
