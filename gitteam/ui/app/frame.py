"""Everything on the screen at one moment, worked out away from the app's event loop."""

import time
from dataclasses import dataclass

from gitteam.config import USER
from gitteam.paths import TeamPaths
from gitteam.ui.app import team_pages
from gitteam.ui.app.launcher import Launcher
from gitteam.ui.app.page import HOME, Page, SelectedRow
from gitteam.ui.app.prompt import Addressee
from gitteam.ui.app.rows import Row, header_row, sidebar_rows
from gitteam.ui.app.task_pages import task_page
from gitteam.ui.history import History
from gitteam.ui.team_status import Observer, TeamStatus


@dataclass(frozen=True)
class Frame:
    situation: TeamStatus
    running: bool
    header: Row
    rows: list[Row]
    selection: SelectedRow
    tab: str
    page: Page
    addressee: Addressee
    failure: str


class FrameMaker:
    """Its calls block, and only one may be under way."""

    def __init__(self, paths: TeamPaths, launcher: Launcher) -> None:
        self._paths = paths
        self._launcher = launcher
        self._observer = Observer(paths, earlier_runs=True)
        self._history = History()

    def make(self, selection: SelectedRow, tab: str) -> Frame:
        situation, events = self._observer.look()
        self._history.add(events)
        now = time.time()
        rows = sidebar_rows(situation, now)
        if all(row.selection != selection for row in rows):
            selection, tab = HOME, "Chat"
        launching = self._launcher.alive and not situation.run
        running = launching or situation.run is not None
        failure = "" if running else self._launcher.failure()
        state = "starting" if launching else situation.state
        return Frame(
            situation=situation,
            running=running,
            header=header_row(situation, state, self._paths.repo.root.name, now),
            rows=rows,
            selection=selection,
            tab=tab,
            page=self._page(selection, tab, situation, failure),
            addressee=Addressee.of(selection, situation, running),
            failure=failure,
        )

    def _page(self, selection: SelectedRow, tab: str, situation: TeamStatus, failure: str) -> Page:
        match selection.kind, tab:
            case "task", _:
                task = situation.tasks[selection.name]
                return task_page(task, tab, situation, self._history, self._paths)
            case "member", _:
                return team_pages.member_page(situation, selection.name, self._paths, time.time())
            case "plan", _:
                return team_pages.plan_page(situation)
            case _, "Activity":
                return team_pages.activity_page(self._history)
            case _, "Mail":
                return team_pages.mail_page(self._history)
            case _, "Help":
                return team_pages.help_page()
        mailbox = self._observer.mailbox
        mailbox.mark_read(USER, [message.id for message in mailbox.unread(USER)])
        return team_pages.chat_page(situation, self._history, failure)
