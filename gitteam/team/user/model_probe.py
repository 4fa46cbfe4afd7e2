"""`gitteam doctor --live`: has each model make one small tool call."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import BaseModel

from gitteam.agent.base import Assignment, Note, Outcome, Tool, end_turn
from gitteam.agent.outside.presets import program_for
from gitteam.agent.wiring import open_agents
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.git.objects import empty_tree
from gitteam.git.project_files import CheckoutFiles
from gitteam.git.repo import Repo
from gitteam.guards.load import Guards, load_guards
from gitteam.model.budget import Budget
from gitteam.model.claude_models import planning_name
from gitteam.model.prices import Model
from gitteam.review.scratch import ScratchPaths, open_scratch_repo
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.text import cost_text, one_line
from gitteam.workspace.reading.commit_files import CommitFiles

_PROBE = Role(
    name="doctor",
    description="Shows that a model can call a tool.",
    prompt="This is a test of the connection. Answer only with a tool call.",
    tools=(),
    max_turns=1,
)
_NEEDS_TOOL_CALLS = (
    "gitteam needs a model that calls tools reliably. On a server of your own, choose a larger "
    "model, and check that its template and the server's options turn tool calls on."
)
_TOO_SLOW = (
    "No whole answer came in {:g} s. Check the server. If it is only slow, raise `model_timeout`."
)


class PingArguments(BaseModel):
    word: str


_PING = Tool("Ping", "Report a word.", PingArguments, end_turn, essential=True)


def probes_for(roles: Iterable[Role], config: Config) -> dict[str, Role]:
    """Return a minimal role for each model that these roles run on, by the model's name."""
    probes: dict[str, Role] = {}
    for role in roles:
        name = role.model or config.model
        if role.mode == "lead":
            name = planning_name(name)
        label = Model.named(name, config.provider).name
        # Whether a model accepts an effort is part of the test, and a low one costs least.
        probe = replace(_PROBE, model=name, effort="low", agent=role.agent)
        if program := program_for(role, config):
            label = f"{program.name} with {role.model}" if role.model else program.name
            probe = replace(probe, model=role.model, command=role.command, sign_in=role.sign_in)
        probes.setdefault(label, probe)
    return probes


@dataclass
class Prober:
    """Tries one model at a time, and adds up what that costs."""

    repo: Repo
    config: Config
    cost_usd: float = 0
    unpriced_tokens: int = 0

    async def try_model(self, label: str, probe: Role) -> str:
        """Describe the answer and its cost, or raise an error with the cause and the fix."""
        started = time.monotonic()
        try:
            outcome, budget = await _ask(self.repo, self.config, probe)
        except GitteamError as error:
            raise GitteamError(f"{label}: {error.problem}", error.fix) from None
        self.cost_usd += budget.spent_usd
        self.unpriced_tokens += budget.unpriced_tokens
        cost = cost_text(budget.spent_usd, budget.unpriced_tokens)
        if outcome.ending == "tool":
            return f"{label} called a tool in {time.monotonic() - started:.1f} s, for {cost}"
        if outcome.ending in ("error", "budget", "refusal"):
            raise GitteamError(f"{label}: {outcome.text}")
        said = f' It said: "{one_line(outcome.text, 200)}"' if outcome.ending == "reply" else ""
        raise GitteamError(
            f"{label} answered, for {cost}, but made no valid tool call.{said}", _NEEDS_TOOL_CALLS
        )


async def _ask(repo: Repo, config: Config, probe: Role) -> tuple[Outcome, Budget]:
    """The agent starts from an empty commit, so that nothing of the project is sent or run."""
    guards = load_guards(CheckoutFiles(repo.root), config)
    with open_scratch_repo(repo) as scratch:
        nothing = scratch.make_commit(empty_tree(scratch.git), "Nothing\n")
        assignment = Assignment(
            role=probe,
            member=probe.name,
            conversation=probe.name,
            prompts=[Note("ping", 'Call the tool Ping with the word "ready".')],
            files=CommitFiles(scratch, nothing),
            tools=[_PING],
            retries=0,
        )
        async with open_agents(
            ScratchPaths(scratch),
            config,
            Roles(),
            EventLog(),
            run_id=probe.name,
            needed=[probe],
            with_workspaces=False,
            # No hook runs, but the settings may forbid the model.
            guards=Guards(limits=guards.limits, skipped=guards.skipped),
            instructions_from=nothing,
        ) as opened:
            # A run gives a model that reasons ten times as long, but here a person is waiting.
            seconds = None if program_for(probe, config) else config.model_timeout
            try:
                async with asyncio.timeout(seconds):
                    outcome = await opened.agents.run(assignment)
            except TimeoutError:
                outcome = Outcome(ending="error", text=_TOO_SLOW.format(seconds))
    return replace(outcome, text=opened.secrets.redact(outcome.text)), opened.budget
