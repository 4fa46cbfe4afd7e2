"""Fills the report's template. Jinja escapes every value."""

from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gitteam import events as ev
from gitteam.board.task import Task
from gitteam.config import load_config
from gitteam.paths import TeamPaths
from gitteam.review.base import Finding
from gitteam.secrets import Secrets
from gitteam.text import one_line, plural, printable
from gitteam.ui import cost, formatting
from gitteam.ui.history import History, ci_log_tail, diff_line_kind
from gitteam.ui.log import read_log
from gitteam.ui.report import graph
from gitteam.ui.report.markdown import render_markdown
from gitteam.ui.report.timeline import timelines
from gitteam.ui.team_status import StatusReader


def render_report(paths: TeamPaths, *, last: bool = False) -> str:
    status, _ = StatusReader(paths).read()
    events = list(read_log(paths.events, last=last))
    history = History()
    history.add(events)
    tasks = {
        task.id: task
        for task in status.tasks.values()
        if not (last and task.finished) or history.events_of(task, ev.Event)
    }
    template = _environment(paths).get_template("report.html.jinja")
    return template.render(
        project=paths.repo.root.name,
        status=status,
        tasks=tasks,
        history=history,
        timelines=timelines(events)[::-1],
        layout=graph.lay_out(tasks),
        costs=cost.CostSummary(events),
        diff_of=partial(_shareable_diff, paths, history),
        ci_log=partial(ci_log_tail, paths),
    )


def _shareable_diff(paths: TeamPaths, history: History, task: Task) -> str:
    returns = history.events_of(task, ev.ChangeReturned)
    if task.status != "completed" and any(event.cause == "secret" for event in returns):
        return "Left out: a submission of this task held a secret."
    return history.diff(paths.repo, task)


def _environment(paths: TeamPaths) -> Environment:
    # A report gets passed around, and a diff or a task's text has been through no redaction yet.
    secrets = Secrets.from_config(load_config(paths.repo.root), paths.repo.root)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: secrets.redact(printable(value)) if type(value) is str else value,
    )
    environment.globals.update(ev=ev, formatting=formatting, cost=cost, graph=graph, plural=plural)
    environment.filters.update(
        short=lambda text, limit: one_line(secrets.redact(text), limit),
        markdown=lambda text: render_markdown(secrets.redact(printable(text))),
        date=partial(formatting.clock, pattern="%Y-%m-%d %H:%M"),
        line_kind=diff_line_kind,
        place=lambda finding: Finding(**finding).place,
    )
    return environment
