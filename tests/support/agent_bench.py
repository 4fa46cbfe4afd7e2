"""Real agents on a real repository, for tests of the loop and its tools."""

import asyncio
from dataclasses import dataclass, field

from pydantic import BaseModel

from gitteam.agent.agents import Agents
from gitteam.agent.base import Assignment, Note, Tool, ToolResult
from gitteam.agent.wiring import open_workspaces
from gitteam.config import Config
from gitteam.demo.script import say
from gitteam.events import EventLog, read_events
from gitteam.git.project_files import CheckoutFiles
from gitteam.guards.load import load_guards
from gitteam.model.budget import Budget
from gitteam.model.ledger import add_entries, read_entries
from gitteam.roles.library import load_roles
from gitteam.roles.role import Role
from gitteam.secrets import Secrets
from gitteam.workspace.base import Lease
from gitteam.workspace.reading.commit_files import CommitFiles


class Words(BaseModel):
    text: str = ""


async def _finish(words):
    return ToolResult("Accepted.", ends_turn=True)


FINISH = Tool("Finish", "Hand the work in.", Words, _finish, essential=True, repeatable=True)


def role(name="worker", **fields):
    return Role(name=name, description="Works.", prompt=f"You are {name}.", **fields)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def results_in(request):
    """Return the tool results in `request`, in the order of their calls."""
    results = {block.get("tool_use_id"): block for block in request.turns[-1].blocks}
    return [results[call_id] for call_id in request.turns[-2].values("tool_use", "id")]


@dataclass
class FakeInbox:
    notes: list = field(default_factory=list)
    read: set = field(default_factory=set)

    async def unread(self):
        return [note for note in self.notes if note.id not in self.read]

    async def mark_read(self, ids):
        self.read.update(ids)


class Bench:
    def __init__(self, project, model):
        self.project, self.model, self.paths = project, model, project.paths
        self.workspace = self.workspaces = None
        self._closers = []
        self._conversations = 0
        self.restart()

    def restart(self, *, secrets=None, options=None, **settings):
        """Start again from what is on disk, as a new process would."""
        self.config = Config(**settings)
        self.budget = Budget(self.paths.ledger, "run-1", self.config)
        events = EventLog(self.paths.events)
        self.agents = Agents(
            guards=load_guards(CheckoutFiles(self.project.root), self.config, events.warn),
            repo=self.paths.repo,
            config=self.config,
            roles=load_roles(self.project.root),
            budget=self.budget,
            events=events,
            transcripts=self.paths.transcripts,
            secrets=secrets or Secrets(),
            workspaces=self.workspaces,
            **(options or {}),
        )
        self._closers.append(self.agents.close)

    def let_time_pass(self, seconds):
        """Age the server's cache and the ledger by this much, and restart."""
        clock = self.model.cache.clock
        self.model.cache.clock = lambda: clock() + seconds
        aged = [each | {"time": each["time"] - seconds} for each in read_entries(self.paths.ledger)]
        self.paths.ledger.unlink()
        add_entries(self.paths.ledger, aged)
        self.restart(base_url=self.model.url)

    async def open_workspace(self, files=None):
        if files:
            self.project.commit(files)
        self.workspaces = await open_workspaces(self.paths, self.config, Secrets())
        head = self.project.git("rev-parse", "HEAD")
        lease = Lease(purpose="task", commit=head, branch=self.paths.task_branch("t"))
        self.workspace = await self.workspaces.open(lease)
        self._closers += [self.workspaces.close, self.workspace.close]
        self.restart()
        return self.workspace

    async def run(self, *prompts, **fields):
        defaults = {
            "role": role(),
            "member": "worker-1",
            "conversation": "talk",
            "prompts": [Note(f"p{n}", text) for n, text in enumerate(prompts or ["Do the job."])],
            "files": self.workspace or CommitFiles(self.paths.repo, "HEAD"),
            "workspace": self.workspace,
        }
        return await self.agents.run(Assignment(**defaults | fields))

    async def results(self, calls, **fields):
        """Make one reply's calls in a new conversation, and return their result blocks."""
        self._conversations += 1
        name = f"conversation-{self._conversations}."
        self.model.on(lambda request: name in request.first_message, calls, say("Done."))
        outcome = await self.run(name, conversation=name, **fields)
        assert outcome.ending == "reply", outcome
        return results_in([r for r in self.model.requests if name in r.first_message][-1])

    async def result(self, call, **fields):
        [block] = await self.results(call, **fields)
        assert not block.get("is_error"), block
        return block["content"]

    async def refusal(self, call, **fields):
        [block] = await self.results(call, **fields)
        assert block.get("is_error"), block
        return block["content"]

    def events(self, kind):
        return [event for event in read_events(self.paths.events)[0] if isinstance(event, kind)]

    async def close(self):
        for close in reversed(self._closers):
            await close()
