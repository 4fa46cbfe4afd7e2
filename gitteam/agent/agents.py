"""Runs a role's assignment, in the built-in loop or in an outside agent."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from gitteam.agent.base import Assignment, Note, Outcome, Tool
from gitteam.agent.loop import Turn
from gitteam.agent.outside.agents import OutsideAgents
from gitteam.agent.outside.places import ProgramPlaces
from gitteam.agent.outside.presets import BUILTIN, check_model_name, check_teammates, program_for
from gitteam.agent.prompt.instructions import Instructions
from gitteam.agent.prompt.memory import Memory
from gitteam.agent.prompt.project_text import ProjectText
from gitteam.agent.prompt_and_tools import PromptAndTools
from gitteam.agent.subagents import Subagents
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.agent.transcript import Transcript
from gitteam.agent.turn_notes import TurnNotes
from gitteam.board.board import Board
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.git.repo import Repo
from gitteam.guards.hooks.runner import HookStopped
from gitteam.guards.load import Guards
from gitteam.model.budget import Budget
from gitteam.model.choice import claude_or, review_model
from gitteam.model.claude_models import planning_name
from gitteam.model.client import ModelClient
from gitteam.model.messages import PromptPrefix
from gitteam.model.prices import Model
from gitteam.model.providers import connect
from gitteam.roles.library import Roles
from gitteam.roles.role import BUILT_IN, Role
from gitteam.secrets import Secrets
from gitteam.workspace.base import Grants, WorkspaceLost, Workspaces


@dataclass(kw_only=True)
class Agents:
    repo: Repo
    config: Config
    roles: Roles
    budget: Budget
    events: EventLog
    transcripts: Path
    secrets: Secrets
    workspaces: Workspaces | None = None
    ci_logs: Path | None = None
    board: Board | None = None
    """Stores the roles' memories."""
    guards: Guards = field(default_factory=Guards)
    instructions_from: str | None = None
    """The commit to read CLAUDE.md, skills and memory from, instead of the checkout."""
    before_request: Callable[[], Awaitable[None]] | None = None
    """Awaited before every model call. A paused run waits there."""

    def __post_init__(self) -> None:
        self._client = ModelClient(partial(connect, self.config), self.budget, self.events)
        self._places = ProgramPlaces(self.repo, self.config, self.secrets, self.events)
        self._outside = OutsideAgents(self.config, self.budget, self._places)
        self._sandboxes = Sandboxes(self.repo, self.workspaces, self.instructions_from or "HEAD")
        project = ProjectText.of(self.repo, self.instructions_from)
        self._prompt_and_tools = PromptAndTools(
            config=self.config,
            project=project,
            memory=Memory(project, self.board, self.secrets),
            sandboxes=self._sandboxes,
            guards=self.guards,
            events=self.events,
            secrets=self.secrets,
            ci_logs=self.ci_logs,
        )

    def check_credentials(self, roles: Sequence[Role]) -> None:
        """Raise GitteamError if a role cannot reach its model. This blocks, but calls no model."""
        for role in roles:
            if program := program_for(role, self.config):
                check_model_name(program, role.model or self.config.model)
                program.check(self.config)
            else:
                self._connect(self._model(role.model).provider, roles)

    def check_guards(self, roles: Sequence[Role]) -> None:
        """Raise GitteamError for a guard that these roles could not be held to. This blocks."""
        # Every hook's scripts are read now, before a landing can change them in the checkout.
        self._prompt_and_tools.read_skill_hooks()
        for role in self.roles.all():
            self.guards.for_role(role)
        for conflict in self.guards.limits.conflicts(self.config, self.repo.root):
            self.guards.refuse(conflict)
        for role in roles:
            self.guards.for_role(role).check_hooks()
            self._check_role(role)
        for model in (self.config.model, review_model(self.config)):
            self._check_model(model)

    def grants(self, role: Role) -> Grants:
        """Return what a task's workspace must allow, if the role's outside agent runs in it."""
        check_teammates([role], self.config)
        program = program_for(role, self.config)
        return self._places.grants(program, self.guards.for_role(role)) if program else Grants()

    def describe(self, role: Role) -> str:
        """Describe the role's outside agent and its grants. Return "" if it has none."""
        if not (program := program_for(role, self.config)):
            return ""
        granted = ", ".join([*program.sign_in(), *program.hosts(self.config)]) or "nothing"
        tools = "; its own tools get the same" if program.keeps_own_tools else ""
        return f"{role.name} runs `{' '.join(program.command)}`, which is granted {granted}{tools}"

    async def close(self) -> None:
        await self._sandboxes.close()
        self._places.close()
        await self._client.close()

    async def run(self, assignment: Assignment) -> Outcome:
        if assignment.role.initial_prompt and not assignment.callers:
            first = Note("initial-prompt", assignment.role.initial_prompt)
            assignment = replace(assignment, prompts=[first, *assignment.prompts])
        try:
            instructions = self._prompt_and_tools.instructions(assignment)
            system = await self._prompt_and_tools.system_prompt(assignment, instructions)
            async with AsyncExitStack() as cleanup:
                mcp_tools = await self._prompt_and_tools.mcp_tools(assignment, cleanup)
                return await self._run_turn(assignment, system, instructions, mcp_tools)
        except WorkspaceLost:
            if not assignment.workspace:
                # It was the shared workspace that was lost. The next assignment opens a new one.
                await self._sandboxes.close()
            raise

    async def _run_turn(
        self,
        assignment: Assignment,
        system: str,
        instructions: Instructions,
        mcp_tools: Sequence[Tool[Any]],
    ) -> Outcome:
        role, conversation = assignment.role, assignment.conversation
        self._check_role(role)
        name = assignment.model or self.config.model
        if role.mode == "lead" or role.permission_mode == "plan":
            name = planning_name(name)
        if assignment.callers and assignment.default_model:
            name = claude_or(name, assignment.default_model, self.config)
        model = self._model(name).name
        transcript = await asyncio.to_thread(Transcript.load, self.transcripts, conversation)
        program = program_for(role, self.config)
        # The subagents of a role that runs in the built-in loop run there too.
        caller = role if program else replace(role, agent=BUILTIN)
        subagents = Subagents(
            agent=self,
            caller=replace(assignment, role=caller, default_model=model, tools=mcp_tools),
            transcript=transcript,
            roles=self.roles,
            workspaces=self.workspaces,
        )
        extra_tools = [] if assignment.callers else [*subagents.tools(), *mcp_tools]
        toolbox = self._prompt_and_tools.toolbox(assignment, extra_tools)
        provider = self._model(model).provider
        web_tools = self._prompt_and_tools.web_tools(toolbox.guards.agent, provider)
        tools = [*toolbox.definitions(), *web_tools]
        notes = TurnNotes(subagents, transcript, instructions, toolbox.guards)
        turn = Turn(
            assignment=replace(assignment, on_reply=notes.on_reply),
            # An alias can be redefined as another alias, so it is looked up once more.
            model=self._model(model),
            new_prefix=PromptPrefix(model=model, system=system, tools=tools),
            transcript=transcript,
            toolbox=toolbox,
            inbox=notes,
            client=self._client,
            events=self.events,
            secrets=self.secrets,
            max_turns=role.max_turns or self.config.max_turns,
            before_request=partial(self._before_request, assignment, notes),
            wait_for_subagent=subagents.wait_for_report,
        )
        async with aclosing(subagents):
            try:
                await notes.begin()
                if program:
                    return await self._outside.run(program, turn)
                return await turn.run()
            except HookStopped as stop:
                outcome = Outcome(ending="refusal", text=str(stop), **asdict(transcript.totals))
                if transcript.messages and not transcript.unanswered:
                    transcript.end(outcome)
                return outcome

    def _model(self, name: str | None) -> Model:
        return Model.named(name or self.config.model, self.config.provider)

    def _connect(self, provider: str, needed: Sequence[Role]) -> None:
        """If this fails, also name the role files that chose the provider."""
        try:
            self._client.connect(provider)
        except GitteamError as error:
            names = {role.name for role in needed}
            notes = (
                f"The `model` in {role.source} needs this provider."
                for role in self.roles.all()
                if role.name in names and role.source != BUILT_IN
                if role.model and self._model(role.model).provider == provider
            )
            raise GitteamError(error.problem, "\n".join([error.fix, *notes])) from None

    def _check_role(self, role: Role) -> None:
        if role.model:
            self._check_model(role.model)
        if program := program_for(role, self.config):
            program.check_guards(self.guards.for_role(role), self.config)

    def _check_model(self, name: str) -> None:
        model = self._model(name).id
        self.guards.refuse(self.guards.limits.model_conflict(name, model))

    async def _before_request(self, assignment: Assignment, notes: TurnNotes) -> None:
        await notes.before_request()
        if assignment.before_request:
            await assignment.before_request()
        if self.before_request:
            await self.before_request()
