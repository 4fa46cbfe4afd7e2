"""Carries out the user's commands, for both the command line and the app."""

import time
from collections.abc import Callable

from gitteam.board.task import Task
from gitteam.clock import awake_time
from gitteam.config import LEAD, USER
from gitteam.errors import GitteamError, Refused
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import EVERYONE, RUN
from gitteam.paths import TeamPaths
from gitteam.team.user.steering import Steering
from gitteam.text import dollars
from gitteam.ui.team_status import StatusReader
from gitteam.workspace.approvals.record import is_request_name

_TIMEOUT_SECONDS = 30.0
_BUSY = "The run is busy. It has your order, and carries it out when it is free."


class UserCommands:
    """Each command blocks until the run has acted on it, and returns a line to show."""

    def __init__(self, paths: TeamPaths) -> None:
        self._paths = paths
        self._steering = Steering(paths)
        self._board = self._steering.board
        self._mailbox = Mailbox(paths)

    def approve(self, task: str = "", note: str = "") -> str:
        if task:
            return self._decide(task, True, note)
        if note:
            raise GitteamError(
                "The approval of a plan takes no note.",
                "Mail the lead, or reject the plan with it.",
            )
        planned = self._waiting_plan()
        self._steering.decide_plan(True)
        if not _wait_until(self._is_handled):
            return _BUSY
        unapproved = {task.id for task in self._board.tasks().values() if not task.approved}
        if changed := [task.id for task in planned if task.id in unapproved]:
            return f"Changed since the plan was proposed: {', '.join(changed)}. Look at it again."
        return f"The plan is approved.{self._hint_to_run()}"

    def reject(self, task: str = "", why: str = "") -> str:
        if task:
            return self._decide(task, False, why)
        planned = self._waiting_plan()
        if why or self._steering.active_run():
            self._steering.decide_plan(False, why)
        else:
            self._steering.drop_plan()
        if not _wait_until(self._is_handled):
            return _BUSY
        if why:
            return f"The lead will revise the plan.{self._hint_to_run()}"
        # Only what the lead has just planned is cancelled, not what was imported or added by hand.
        if kept := [t.id for t in planned if not self._board.get(t.id).finished]:
            return f"Rejected. Still on the board, for `gitteam task cancel`: {', '.join(kept)}."
        return "The plan is dropped."

    def answer(self, task: str, text: str) -> str:
        if not text.strip():
            raise GitteamError("The answer is empty.", "Say what the teammate should know.")
        # A task may be called `lead` too.
        if task == LEAD and (self._steering.lead_question() or not self._board.source(task)):
            self._steering.answer_lead(text)
            return f"Answered the lead.{self._hint_to_run()}"
        return f"Answered {self._steering.answer(task, text).id}.{self._hint_to_run()}"

    def assign(self, task: str, to: str) -> str:
        return f"{self._steering.assign(task, to).id} is assigned to {to}."

    def add(self, title: str) -> str:
        return f"Added {self._steering.add_task(title).id}."

    def retry(self, task: str, note: str = "") -> str:
        return f"{self._steering.retry(task, note).id} is pending again.{self._hint_to_run()}"

    def cancel(self, task: str) -> str:
        return f"{self._steering.cancel(task).id} is cancelled. Its work stays on its branch."

    def say(self, to: str, text: str) -> str:
        if to in (RUN, USER):
            raise GitteamError(
                f"`{to}` takes no mail from you.", "Write to the lead or a teammate."
            )
        if to == EVERYONE:
            self._steering.say_to_all(text)
        elif to not in self._steering.mailbox.members() and to in self._board.tasks():
            self._steering.say_about(to, text)
        else:
            self._steering.say(to, text)
        return "" if self._steering.active_run() else f"{to} will read it in the next run."

    def mark_mail_read(self) -> None:
        self._steering.mark_mail_read()

    def pause(self) -> str:
        self._steering.pause()
        return self._confirm("Paused. Steps under way finish; no model is called, nothing lands.")

    def resume(self) -> str:
        self._steering.resume()
        return self._confirm("Resumed.")

    def stop(self) -> str:
        self._steering.stop()
        if not _wait_until(lambda: not self._steering.active_run()):
            return "The run is still saving its work, and stops when that is done."
        from gitteam.team.state.saved_work import unsaved_worktrees

        if unsaved := unsaved_worktrees(self._paths):
            folders = ", ".join(map(str, unsaved.values()))
            return f"Stopped. The work in {folders} is on no branch yet; `gitteam run` carries on."
        return "Stopped. All work is saved, and `gitteam run` carries on."

    def budget(self, usd: str) -> str:
        try:
            limit = float(usd.strip().removeprefix("$"))
        except ValueError:
            fix = "Give dollars, such as 40 or 7.50."
            raise GitteamError(f"`{usd}` is no amount.", fix) from None
        self._steering.set_budget(limit)
        return self._confirm(f"The budget is now {dollars(limit)}.")

    def hire(self, role: str = "") -> str:
        self._steering.add_teammate(role or None)
        return self._confirm(f"One more {role or 'teammate'} joins the team.")

    def interrupt(self, member: str, text: str = "") -> str:
        self._steering.interrupt(member, text)
        return self._confirm(f"Interrupted {member}.")

    def shutdown(self, member: str) -> str:
        self._steering.shutdown(member)
        return self._confirm(f"Asked {member} to shut down. It may decline once.")

    def dismiss(self, member: str) -> str:
        self._steering.shutdown(member, force=True)
        return self._confirm(f"{member} is stopped. Its work is kept for the next teammate.")

    def _decide(self, task_id: str, granted: bool, reply: str) -> str:
        if is_request_name(task_id):
            return self._decide_access(task_id, granted, reply)
        task = self._steering.decide(task_id, granted, reply)
        kind = task.decision.kind if task.decision else "change"
        reminder = " It still needs green CI and SHIP." if granted and kind == "change" else ""
        verb = "Approved" if granted else "Rejected"
        hint = "" if task.claimed_by == "person" else self._hint_to_run()
        return f"{verb} the {kind} of {task.id}.{reminder}{hint}"

    def _decide_access(self, name: str, granted: bool, note: str) -> str:
        if note:
            raise GitteamError(f"`{name}` takes no note.", "Say yes or no, and mail the teammate.")
        self._steering.decide_access(name, granted)
        return f"Approved {name}.{self._hint_to_run()}" if granted else f"Rejected {name}."

    def _waiting_plan(self) -> list[Task]:
        status, _ = StatusReader(self._paths).read()
        if None not in status.action_items:
            others = [f"{item.title}: {item.commands[0]}" for item in status.action_items.values()]
            raise Refused(
                "No plan of the lead's waits for a decision.",
                "\n".join(others) or "`gitteam status` shows how things stand.",
            )
        return status.planned

    def _hint_to_run(self) -> str:
        return "" if self._steering.active_run() else " No run is active; `gitteam run` goes on."

    def _confirm(self, confirmation: str) -> str:
        return confirmation if _wait_until(self._is_handled) else _BUSY

    def _is_handled(self) -> bool:
        return not self._steering.active_run() or not self._mailbox.unread(RUN)


def _wait_until(done: Callable[[], bool]) -> bool:
    deadline = awake_time() + _TIMEOUT_SECONDS
    while not done() and awake_time() < deadline:
        time.sleep(0.05)
    return done()
