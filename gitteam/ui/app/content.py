"""Works out everything that the screen shows, off the app's event loop."""

import time
from dataclasses import dataclass
from functools import cached_property

from gitteam.paths import TeamPaths
from gitteam.text import plural
from gitteam.ui.app.commands import AppCommands
from gitteam.ui.app.earlier_events import EarlierEvents
from gitteam.ui.app.pages import Pages
from gitteam.ui.app.paragraphs import Paragraph
from gitteam.ui.app.prompt import with_slash_commands
from gitteam.ui.app.rows import HOME, Row, SelectedRow, header_row, sidebar_rows
from gitteam.ui.app.task_diff import TaskDiff
from gitteam.ui.formatting import duration
from gitteam.ui.history import History
from gitteam.ui.team_status import StatusReader, TeamStatus


@dataclass(frozen=True)
class ScreenContent:
    status: TeamStatus
    running: bool
    failure: str
    header: Row
    rows: list[Row]
    selection: SelectedRow
    tab: str
    title: str
    paragraphs: list[Paragraph]


class ContentReader:
    """Reads the team's files. Its calls block, and must not overlap."""

    def __init__(self, paths: TeamPaths, commands: AppCommands) -> None:
        self._paths = paths
        self._commands = commands
        self._task_diff = TaskDiff(paths)

    @cached_property
    def _observer(self) -> StatusReader:
        return StatusReader(self._paths)

    @cached_property
    def _earlier(self) -> EarlierEvents:
        return EarlierEvents(self._paths.events, self._observer.first_offset)

    @cached_property
    def _history(self) -> History:
        return self._earlier.recent_history()

    def read(self, selection: SelectedRow, tab: str) -> ScreenContent:
        status, events = self._observer.read()
        self._history.add(events)
        rows = sidebar_rows(status, time.time())
        if all(row.selection != selection for row in rows):
            selection, tab = HOME, "Chat"
        if tab == "Chat":
            self._commands.mark_mail_read()
        running = self._commands.own_run_is_alive or status.run is not None
        failure = "" if running else self._commands.own_run_failure()
        state = "starting" if running and not status.run else status.state
        header = header_row(status, state, self._paths.repo.root.name, time.time())
        title, page = self._page(selection, tab, status, failure)
        return ScreenContent(status, running, failure, header, rows, selection, tab, title, page)

    def _page(
        self, selection: SelectedRow, tab: str, status: TeamStatus, failure: str
    ) -> tuple[str, list[Paragraph]]:
        pages = Pages(self._paths, status, self._history, self._task_diff)
        match selection.kind:
            case "task":
                task = status.tasks[selection.name]
                self._earlier.add_task(self._history, task.id)
                return f"{task.id}  {task.title}", pages.task(task, tab)
            case "member":
                member = status.view.members[selection.name]
                title = f"{member.name} on {member.task_id}" if member.task_id else member.name
                if unread := status.unread.get(member.name):
                    title += f" · {plural(unread, 'unread message')}"
                title += f" · {member.step} ({duration(time.time() - member.since)})"
                return title, pages.transcript(member.conversation, "It has said nothing yet.")
            case "request":
                item = status.action_items[selection.name]
                return item.title, [Paragraph(with_slash_commands(item.text))]
            case "plan":
                title = f"{plural(len(status.planned), 'task')} for your approval"
                return title, list(pages.plan())
        return "", pages.home(tab, failure)
