"""Adds the commands that print, or open an editor, to those that the app and the terminal share."""

import time

from gitteam.cli import task_view
from gitteam.cli.task_editor import edit_task
from gitteam.errors import Refused
from gitteam.paths import TeamPaths
from gitteam.team.state.left_tasks import LeftTasks
from gitteam.team.user.work_diff import WorkDiff
from gitteam.ui.app import interpreter
from gitteam.ui.app.interpreter import CANCEL, LEAVE, NO, RETRY, YES, TypedCommands
from gitteam.ui.app.prompt import HELP, InputTarget
from gitteam.ui.formatting import columns
from gitteam.ui.history import shortened_diff
from gitteam.ui.status import status_text
from gitteam.ui.team_status import ActionItem, TeamStatus

_KEYS = {
    "TEXT": "goes to whoever or whatever the prompt names",
    "@NAME TEXT": "writes to a member, to all, or to whoever has that task",
    "Alt-Enter": "starts another line",
    "Ctrl-D": "asks nothing more; the run ends when it needs you",
    "Ctrl-C": "interrupts the run; work is kept",
}
_HELP = {
    "/status": "who does what, and what waits",
    "/diff [TASK]": "a task's work so far, or what landed",
    "/leave [TASK]": "decide it later; the run may end",
    **{usage: text for usage, text in HELP.items() if not usage.startswith(("/run", "/quit"))},
    "/quit": "the same as /stop",
}
_COMMANDS = {usage.split()[0].removeprefix("/"): usage for usage in _HELP}


class TerminalCommands(TypedCommands):
    """Its calls block, and must not overlap."""

    def __init__(self, paths: TeamPaths, status: TeamStatus) -> None:
        super().__init__(paths)
        self._status = status
        self._asked: ActionItem | None = None
        self.left = LeftTasks()

    def carry_out(self, entry: str, target: InputTarget, status: TeamStatus) -> str:
        self._status, self._asked = status, target.item
        if command := interpreter.as_command(entry, target, status, _COMMANDS):
            name, arguments = command
            return str(getattr(self, name)(*arguments))
        if not target.item and status.state == "starting":
            raise Refused("Not sent: the run is still starting.")
        if target.item and target.item.kind == "budget" and not entry.startswith("@"):
            return (
                self.leave()
                if interpreter.as_choice(entry) in (*NO, *LEAVE)
                else self.budget(entry)
            )
        return self.send_text(entry, target, status)

    def leave(self, task: str = "") -> str:
        asked, tasks = self._asked, self._status.tasks
        if task:
            left = [self._board.get(task)]
        elif asked and asked.kind == "budget":
            left = [each for each in tasks.values() if not each.finished]
        elif asked and asked.task_id in tasks:
            left = [tasks[asked.task_id]]
        else:
            raise Refused("Only a task can be left for later.", "Name one, or /stop the run.")
        self._steering.leave([each.id for each in left])
        self.left.add(left)
        return "Left for later."

    def show(self, task: str = "") -> str:
        tasks = self._status.tasks
        named = task or (self._asked.task_id if self._asked else None)
        if task or named in tasks:
            return task_view.page(self._board.get(named or task), tasks)
        shown = self._status.planned or [each for each in tasks.values() if not each.finished]
        return "\n\n".join(task_view.page(each, tasks) for each in shown) or "No task is open."

    def diff(self, task: str = "") -> str:
        notes: list[str] = []
        work = WorkDiff(self._paths, notes.append)
        named = task or (self._asked.task_id if self._asked else None)
        if named and (task or named in self._status.tasks):
            patch = shortened_diff(work.of_task(self._board.get(named)), f"gitteam diff {named}")
        else:
            patch = shortened_diff(work.of_last_run(self._board), "gitteam diff")
        return "\n".join([*notes, patch or "It changes no file."])

    def status(self) -> str:
        return status_text(self._status, time.time())

    def edit(self, task: str) -> str:
        return f"Saved {task}." if edit_task(self._board, task) else "Nothing changed."

    def help(self) -> str:
        return "\n".join(columns([*_KEYS.items(), *_HELP.items()]))

    def stop(self) -> str:
        # This is the run's own process, so it cannot wait until the run has ended.
        self._steering.stop()
        return "Stopping, and saving all work."

    def quit(self) -> str:
        return self.stop()

    def _reply(self, line: str, item: ActionItem, status: TeamStatus) -> str:
        if item.kind != "parked" or item not in status.action_items.values():
            return super()._reply(line, item, status)
        task, choice = item.task_id or "", interpreter.as_choice(line)
        if choice in CANCEL:
            return self.cancel(task)
        if choice in (*NO, *LEAVE):
            return self.leave(task)
        return self.retry(task, "" if choice in (*YES, *RETRY) else line)
