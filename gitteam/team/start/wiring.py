"""Builds the loop of a run, and hands each of its parts the others that it uses."""

from functools import partial

from gitteam.config import LEAD
from gitteam.team.members.lead import Lead
from gitteam.team.members.leading.background import LeadBackground
from gitteam.team.members.leading.debate_tool import DebateTool
from gitteam.team.members.leading.goal_tools import GoalTools
from gitteam.team.members.leading.staff_tools import StaffTools
from gitteam.team.members.overlaps import Overlaps
from gitteam.team.members.parking import Parking
from gitteam.team.members.prompts import lead_briefing
from gitteam.team.members.teammate import Teammates
from gitteam.team.members.tools.board import BoardTools
from gitteam.team.members.tools.mail import MailTool
from gitteam.team.members.tools.update import UpdateTool
from gitteam.team.members.tools.work import WorkTools
from gitteam.team.run.approval import Approval
from gitteam.team.run.control import Control
from gitteam.team.run.dispatch import Dispatcher
from gitteam.team.run.following.wiring import build_polling
from gitteam.team.run.gate_jobs import GateJobs
from gitteam.team.run.goal_check import GoalCheck
from gitteam.team.run.issues.polling import IssuePolling
from gitteam.team.run.issues.reports import IssueReports
from gitteam.team.run.jobs import Jobs
from gitteam.team.run.loop import RunLoop, RunOptions
from gitteam.team.run.polling import Polling
from gitteam.team.run.progress import ProgressReporter
from gitteam.team.start.parts import GateParts, TeamParts
from gitteam.team.state.mail_remarks import MailRemarks
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_info import RunInfo
from gitteam.team.state.task_workspaces import TaskWorkspaces
from gitteam.workspace.approvals.record import ApprovalsFile


def _pollings(
    team: TeamParts,
    parts: GateParts,
    options: RunOptions,
    gate_jobs: GateJobs,
    workspaces: TaskWorkspaces,
) -> list[Polling]:
    secrets = parts.agent_parts.secrets
    pulls = build_polling(gate_jobs, workspaces, secrets)
    pollings: list[Polling] = [pulls] if pulls else []
    if queue := team.issues:
        reports = IssueReports(queue.forge, queue.record, secrets, parts.config.land == "local")
        pollings.append(IssuePolling(queue, reports, options.stay, jobs=gate_jobs.jobs))
    return pollings


def build_loop(
    team: TeamParts, parts: GateParts, run: RunInfo, options: RunOptions, teammate_briefing: str
) -> RunLoop:
    paths, roles, mailbox, events = team.paths, team.roles, team.mailbox, team.events
    config, board, pause, wake = parts.config, parts.board, parts.pause, parts.wake
    agents, budget = parts.agent_parts.agents, parts.agent_parts.budget

    roster = Roster(config.teammates)
    mail = MailRouter(mailbox, board, roster, wake, MailRemarks(board, parts.agent_parts.secrets))
    workspaces = TaskWorkspaces(paths, board, parts.pool, parts.lander, events)
    parking = Parking(board, mail, budget)
    overlaps = Overlaps(board, mail)
    board_tools = BoardTools(config, roles, board, parts.task_hooks, run.started)
    mail_tool = MailTool(config, board, mail)
    asks_later = bool(team.issues) and options.stay
    hosts = ApprovalsFile.of(paths)
    approval = Approval(board, mail, events, hosts, run.started, options.approve, asks_later)
    debate = DebateTool(run, roles, agents, budget, roster, workspaces, events, approval.is_given)
    lead = Lead(
        role=roles.get(LEAD),
        briefing=lead_briefing(config, roles, parts.lander.target),
        paths=paths,
        run=run,
        agents=agents,
        board=board,
        mail=mail,
        workspaces=workspaces,
        parking=parking,
        board_tools=board_tools,
        mail_tool=mail_tool,
        update_tool=UpdateTool(config, roles, board),
        events=events,
        own_tools=[
            *GoalTools(paths, run, board, events, options.attended).tools(),
            *StaffTools(config, roles, mail, roster, events).tools(),
            debate.tool(),
        ],
        background=LeadBackground(team.board, run.id),
        guards=parts.agent_parts.guards,
        attended=options.attended,
        person_approves=not options.approve,
    )
    teammates = Teammates(
        briefing=teammate_briefing,
        run_id=run.id,
        config=config,
        roles=roles,
        agents=agents,
        board=board,
        mail=mail,
        roster=roster,
        workspaces=workspaces,
        overlaps=overlaps,
        parking=parking,
        board_tools=board_tools,
        mail_tool=mail_tool,
        work_tools=partial(WorkTools, roles, board, roster, parts.task_hooks, events),
        events=events,
        attended=options.attended,
    )
    jobs = Jobs(parking, events, wake)
    gate_jobs = GateJobs(config, board, mail, parts.delivery, parking, jobs, pause, wake)
    dispatcher = Dispatcher(
        config=config,
        roles=roles,
        budget=budget,
        board=board,
        mail=mail,
        roster=roster,
        workspaces=workspaces,
        overlaps=overlaps,
        parking=parking,
        lead=lead,
        teammates=teammates,
        jobs=jobs,
        gate_jobs=gate_jobs,
    )
    control = Control(
        paths=paths,
        config=config,
        run=run,
        budget=budget,
        board=board,
        mailbox=mailbox,
        mail=mail,
        roster=roster,
        parking=parking,
        jobs=jobs,
        approval=approval,
        pause=pause,
        events=events,
    )
    return RunLoop(
        options=options,
        run=run,
        budget=budget,
        board=board,
        mailbox=mailbox,
        mail=mail,
        roster=roster,
        workspaces=workspaces,
        delivery=parts.delivery,
        parking=parking,
        lead=lead,
        jobs=jobs,
        gate_jobs=gate_jobs,
        pollings=_pollings(team, parts, options, gate_jobs, workspaces),
        dispatcher=dispatcher,
        approval=approval,
        control=control,
        goal_check=GoalCheck(paths, run, budget, lead, jobs),
        progress=ProgressReporter(mail, roster, pause, budget.provider_limits, events),
        pause=pause,
        wake=wake,
    )
