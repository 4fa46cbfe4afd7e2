"""The commands that list the roles, and that use agents outside a run."""

import asyncio
import sys
import threading
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option

from gitteam.api import Team
from gitteam.cli import options
from gitteam.cli.free_text import text_or_stdin
from gitteam.cli.output import show, show_json, show_json_or_text, warn, warn_about
from gitteam.cli.running import run_with_listener, run_with_view
from gitteam.config import USER
from gitteam.errors import ExitCode, GitteamError
from gitteam.events import Event, EventLog, MailSent, RunFinished, ToolStarted
from gitteam.git.repo import Repo
from gitteam.mailbox.message import RUN
from gitteam.paths import DEFAULT_TEAM
from gitteam.roles.explain import explain, summarise
from gitteam.roles.library import load_roles
from gitteam.text import cost_text


def agents(
    name: Annotated[str | None, Argument(help="A role to explain in full.")] = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the roles, or explain one.

    Example: gitteam agents coder
    """
    roles = load_roles(Repo.discover().root)
    warn_about(roles.problems)
    chosen = roles.all() if name is None else [roles.get(name)]
    text = summarise(chosen) if name is None else explain(chosen[0])
    show_json_or_text(as_json, [asdict(role) for role in chosen], text)


def ask(
    role: Annotated[str, Argument(help="Any role that `gitteam agents` lists.")],
    prompt: Annotated[str, Argument(help="The question or job; - reads stdin.")],
    resume: Annotated[str | None, options.option("ID", "Resume an earlier subagent.")] = None,
    sandbox: options.SandboxOption = None,
    budget: options.BudgetOption = None,
    team_name: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Run one subagent on the last commit. Any changes go to a branch, not to your files.

    Example: gitteam ask explore "where are uploads validated?"
    """
    team, events = Team(name=team_name, sandbox=sandbox, budget_usd=budget), EventLog()
    if not (prompt := text_or_stdin(prompt)).strip():
        raise GitteamError("The prompt is empty.", f'Try: gitteam ask {role} "QUESTION"')
    from gitteam.agent.ask import ask as ask_subagent

    work = ask_subagent(
        role, prompt, resume, paths=team.paths, config=team.config, roles=team.roles, events=events
    )
    report = run_with_listener(events, work, _print_tool_call)
    branch = report.id.branch if report.change else None
    if as_json:
        fields = ("ending", "text", "tokens", "tool_uses", "cost_usd", "unpriced_tokens")
        outcome = {name: getattr(report.outcome, name) for name in fields}
        show_json({"id": str(report.id), "branch": branch, "seconds": report.seconds, **outcome})
    else:
        if report.finished:
            show(report.outcome.text)
        else:
            warn(f"It did not finish. {report.outcome.text}")
        if branch:
            submit = f"gitteam submit {branch}"
            warn(f"Its changes are on {branch}. To test, review and land them: {submit}")
        cost = cost_text(report.outcome.cost_usd, report.outcome.unpriced_tokens)
        warn(f"[{report.usage_text}, {cost}]")
    raise Exit(ExitCode.OK if report.finished else ExitCode.WORK_REMAINS)


def _print_tool_call(event: Event) -> None:
    if isinstance(event, ToolStarted):
        warn(f"{event.tool} {event.detail}")


def mcp(
    member: Annotated[
        str, Option("--as", metavar="NAME", help="The agent's name on the board and in mail.")
    ] = "editor",
    agent: options.AgentOption = None,
    team_name: options.TeamOption = DEFAULT_TEAM,
) -> None:
    """Run an MCP server on stdio, so that your editor's agent can join the team.

    Example: gitteam mcp --as editor
    """
    from gitteam.cli.editor_tools import EditorTools

    team = Team(name=team_name, agent=agent)
    if member in (RUN, *team.config.members):
        raise GitteamError(f"The team already has a `{member}`.", "Choose another name with --as.")
    team.mailbox.join(member)
    asyncio.run(EditorTools(team, member).serve())


def chat(
    topic: Annotated[str, Argument(help="Your opening message.")],
    roles: Annotated[str, Option(metavar="A,B", help="Who takes part.")] = "plan,coder,tester",
    rounds: Annotated[int, Option(min=1, help="The maximum number of rounds.")] = 10,
    budget: options.BudgetOption = None,
    model: options.ModelOption = None,
    sandbox: options.SandboxOption = None,
    team_name: options.TeamOption = "chat",
) -> None:
    """Talk with several roles at once. An empty line lets them continue; Ctrl-D ends the chat.

    Example: gitteam chat "should exports stream?" --roles plan,security-reviewer
    """
    team = Team(name=team_name, budget_usd=budget, model=model, sandbox=sandbox)
    work = team.chat(topic, roles.replace(",", " ").split(), _read_line, rounds)
    run_with_listener(team.events, work, _print_chat_event)


def _print_chat_event(event: Event) -> None:
    if isinstance(event, MailSent) and event.recipient == USER:
        show(f"{event.member}: {event.text}\n")
    elif isinstance(event, RunFinished):
        warn(f"Cost: {cost_text(event.cost_usd, event.unpriced_tokens)}")


async def _read_line() -> str | None:
    if sys.stdin.isatty():
        print("you: ", end="", file=sys.stderr, flush=True)
    loop = asyncio.get_running_loop()
    line: asyncio.Future[str] = loop.create_future()

    def read() -> None:
        loop.call_soon_threadsafe(line.set_result, sys.stdin.readline())

    # With asyncio.to_thread, Ctrl-C would have to wait for the next line.
    threading.Thread(target=read, daemon=True).start()
    return await line or None


def debate(
    question: Annotated[str, Argument(help="A bug, a design choice or a spec to examine.")],
    agents: Annotated[int, Option("--agents", "-n", min=2, max=12, help="How many agents.")] = 3,
    rounds: Annotated[int, Option(min=1, max=10, help="How many times each agent speaks.")] = 3,
    role: Annotated[str, Option(help="The agents' role.")] = "general-purpose",
    budget: options.BudgetOption = None,
    model: options.ModelOption = None,
    sandbox: options.SandboxOption = None,
    team_name: options.TeamOption = "debate",
    as_json: options.JsonOption = False,
) -> None:
    """Have agents test competing hypotheses and challenge each other. Nothing lands.

    Example: gitteam debate "why does the app exit after one message?" -n 5
    """
    team = Team(name=team_name, budget_usd=budget, model=model, sandbox=sandbox)
    result = run_with_view(team.events, team.debate(question, agents, rounds, role))
    sections: dict[str, list[str]] = {"Survived": [], "Refuted": [], "Undecided": [], "Dissent": []}
    for each in result.hypotheses:
        sections[each.standing.capitalize()].append(f"- {each.text}\n  Evidence: {each.evidence}")
        if each.dissent:
            sections["Dissent"].append(f"- {each.debater}: {each.dissent}")
    no_conclusion = "The lead gave no ruling. Each standing is its own debater's."
    lines = [f"# {question}\n", result.conclusion or no_conclusion]
    for heading, items in sections.items():
        if items:
            lines += [f"\n## {heading}\n", *items]
    lines.append(f"\nCost: {cost_text(result.cost_usd, result.unpriced_tokens)}")
    show_json_or_text(as_json, asdict(result), "\n".join(lines))
    raise Exit(ExitCode.WORK_REMAINS if result.conclusion is None else ExitCode.OK)
