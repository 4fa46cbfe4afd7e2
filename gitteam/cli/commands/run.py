"""The commands that start a run."""

import shlex
import shutil
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from gitteam.api import Team
from gitteam.cli import options
from gitteam.cli.approval import ApprovalScreen, plan_lines
from gitteam.cli.goal_options import AttachOption, GoalFileOption, IssueOption, goal_text
from gitteam.cli.notify.notifier import notifying
from gitteam.cli.notify.occasions import Occasions
from gitteam.cli.options import option
from gitteam.cli.output import show, show_json, show_json_or_text, warn
from gitteam.cli.run_summary import result_json, result_text
from gitteam.cli.running import open_team, run_until_signalled, run_with_view
from gitteam.cli.terminal.keyboard import discard_input_at_exit
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM
from gitteam.text import cost_text, plural

TemplateOption = Annotated[
    str | None, option("NAME", "A team template: feature, tests, review or debug.")
]
NotifyOption = Annotated[
    str | None,
    Option(
        envvar="GITTEAM_NOTIFY",
        metavar="COMMAND",
        help="Run this when something needs you, or the run ends. It reads a line of JSON.",
        show_default=False,
    ),
]

_DEMO_SECONDS_PER_REPLY = 0.6
_DEMO_IS_SCRIPTED = (
    "The model in this demo is scripted: its replies are fixed, and the costs shown are not "
    "charged.\nEverything else is real: the board, worktrees, sandbox, CI and merges."
)
_DEMO_NEXT_COMMANDS = {
    "git log --stat": "what landed",
    "git log --oneline gitteam/default/board": "every change to every task",
    "gitteam task list": "the tasks",
    "gitteam verify": "the CI result and verdict of each commit",
    "gitteam log": "mail, findings, CI runs and conflicts",
    "gitteam report --output report.html": "the whole run as a page",
}


def run(
    context: Context,
    goal: Annotated[str | None, Argument(help="What to build; the lead plans it.")] = None,
    goal_file: GoalFileOption = None,
    issue: IssueOption = None,
    issues: Annotated[
        str | None, option("LABEL", "Work on the open issues with this label.")
    ] = None,
    attach: AttachOption = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Start without asking.")] = False,
    approve_plan: Annotated[
        bool, Option("--approve", help="Approve the plan in advance, but wait for other decisions.")
    ] = False,
    teammates: Annotated[int | None, option("N", "How many teammates work at once.")] = None,
    budget_usd: options.BudgetOption = None,
    ci: options.CIOption = None,
    setup: Annotated[str | None, option("COMMAND", "The setup command for a workspace.")] = None,
    fix_ci: Annotated[bool, Option("--fix-ci", help="Start although CI fails, to fix it.")] = False,
    target: options.TargetOption = None,
    land: options.LandOption = None,
    sandbox: options.SandboxOption = None,
    model: options.ModelOption = None,
    review_model: Annotated[str | None, option("MODEL", "The model for reviewers.")] = None,
    agent: options.AgentOption = None,
    template: TemplateOption = None,
    cluster: Annotated[str | None, option("ADDRESS", "Run workspaces and CI on Ray.")] = None,
    attended: Annotated[
        bool, Option("--attended", help="Wait for decisions made from another terminal.")
    ] = False,
    stay: Annotated[bool, Option("--stay", help="Keep running when there is no work.")] = False,
    notify: NotifyOption = None,
    team_name: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Plan a goal, if you give one, and work on the tasks until none can continue.

    Example: gitteam run "add CSV export and a --since filter"
    """
    if sys.stdin.isatty():
        discard_input_at_exit()
    if approve_plan and goal in ("all", "protected"):
        raise GitteamError(
            "--approve takes no value.",
            f'To choose which changes wait for you, set `approve = "{goal}"` in the config.',
        )
    team = open_team(context)
    approve, attended = yes or approve_plan, attended or approve_plan
    at_terminal = sys.stdin.isatty() and (attended or not yes)
    if not (yes or at_terminal or attended):
        raise GitteamError(
            "There is no terminal on which to ask for approval.", "Pass --yes to run unattended."
        )
    work = team.run(
        goal_text(goal, goal_file),
        issue=issue,
        issues=issues,
        attach=attach or (),
        approve=approve,
        attended=attended,
        at_terminal=at_terminal,
        stay=stay,
        fix_ci=fix_ci,
    )
    with notifying(team, notify, Occasions(asks_approval=not approve, stays=stay)):
        if at_terminal:
            from gitteam.cli.terminal.session import TerminalSession

            session = TerminalSession(team, approved_beforehand=approve)
            result = run_until_signalled(session.during(work))
        else:
            screen = ApprovalScreen(team)
            result = run_with_view(screen.events, screen.during(work))
    show_json_or_text(as_json, result_json(result), result_text(result))
    raise Exit(result.exit_code)


def plan(
    context: Context,
    goal: Annotated[str | None, Argument(help="What to build.")] = None,
    goal_file: GoalFileOption = None,
    issue: IssueOption = None,
    attach: AttachOption = None,
    budget_usd: options.BudgetOption = None,
    ci: options.CIOption = None,
    target: options.TargetOption = None,
    sandbox: options.SandboxOption = None,
    model: options.ModelOption = None,
    agent: options.AgentOption = None,
    template: TemplateOption = None,
    team_name: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Plan a goal without starting it, and estimate its cost and how many teammates to use.

    Example: gitteam plan "add CSV export and a --since filter"
    """
    from gitteam.team.user.estimate import estimate as estimate_work

    if goal is None and goal_file is None and issue is None:
        raise GitteamError("There is no goal to plan.", "Give one, or --goal-file or --issue.")
    team = open_team(context)
    work = team.run(goal_text(goal, goal_file), issue=issue, attach=attach or (), plan_only=True)
    result = run_with_view(team.events, work)
    tasks = [item.task for item in result.remaining]
    estimate = estimate_work(team.paths, team.config, team.board.tasks())
    if result.exit_code:
        warn(result.reason)
    elif as_json:
        fields: tuple[str, ...] = (
            "id",
            "title",
            "body",
            "acceptance",
            "type",
            "after",
            "role",
            "scope",
        )
        fields += ("only_if", "unless", "lenses")
        records = [{name: getattr(task, name) for name in fields} for task in tasks]
        show_json({"summary": result.lead_says, "tasks": records, "estimate": asdict(estimate)})
    else:
        show("\n".join([result.lead_says, "", *plan_lines(tasks), ""]))
        show(f"Planning cost {cost_text(result.cost_usd, result.unpriced_tokens)}.")
        if tasks:
            show(f"The work: {estimate.cost_text}.")
            show(f"It is worth {plural(estimate.teammates, 'teammate')}.")
            show("Change a task with `gitteam task edit ID`; start with `gitteam run`.")
    raise Exit(result.exit_code)


def demo(
    directory: Annotated[
        Path | None, Option(help="A new folder for the sample. [default: a temporary one]")
    ] = None,
    live: Annotated[bool, Option("--live", help="Use the real model, for at most $5.")] = False,
    sandbox: options.SandboxOption = None,
) -> None:
    """Watch a team work on a sample project. It needs no key and no network.

    Example: gitteam demo
    """
    if not shutil.which("git"):  # Importing GitPython would end in a traceback.
        raise GitteamError("git is not installed.", "Install git 2.38 or newer.")
    from gitteam.demo.replies import GOAL
    from gitteam.demo.sample import sample, scripted_team

    seconds_per_reply = _DEMO_SECONDS_PER_REPLY if sys.stderr.isatty() else 0
    with ExitStack() as stack:
        root = stack.enter_context(sample(directory))
        warn("This demo uses the real model, and spends real money." if live else _DEMO_IS_SCRIPTED)
        if live:
            team = Team(root, sandbox=sandbox)
        else:
            team = stack.enter_context(scripted_team(root, seconds_per_reply, sandbox))
        screen = ApprovalScreen(team)
        result = run_with_view(screen.events, screen.during(team.run(GOAL)))
    show(result_text(result))
    if not live:
        show("The model was scripted, so nothing was charged.")
    show(f"\nThe repository is {root}. To look around:\n  cd {shlex.quote(str(root))}")
    for command, purpose in _DEMO_NEXT_COMMANDS.items():
        show(f"  {command:<42}# {purpose}")
    raise Exit(result.exit_code)
