"""Steering a team from any process. It only writes to the board, the mailbox and the approvals."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import LEAD, USER, load_config
from gitteam.errors import GitteamError, Refused
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import RUN, Message
from gitteam.paths import TeamPaths
from gitteam.roles.library import load_roles
from gitteam.team.lifecycle import decisions, tasks
from gitteam.team.lifecycle.schedule import open_here, role_of
from gitteam.team.state.lead_question import waiting_question
from gitteam.team.state.run_info import RunInfo, active_run, last_run
from gitteam.team.state.task_mail import about_task
from gitteam.workspace.approvals.record import ApprovalsFile


class Steering:
    def __init__(self, paths: TeamPaths) -> None:
        self.paths = paths
        self.board = Board(paths)

    @cached_property
    def mailbox(self) -> Mailbox:
        return Mailbox(self.paths, load_config(self.paths.repo.root).members)

    def active_run(self) -> RunInfo | None:
        return active_run(self.paths)

    def say(self, to: str, text: str) -> Message:
        return self.mailbox.send(USER, to, text)

    def say_to_all(self, text: str) -> None:
        self.mailbox.send_to_all(USER, text)

    def say_about(self, task_id: str, text: str) -> Message:
        """Mail whoever works on a task, now or later."""
        task = self.board.get(task_id)
        member = task.owner if task.owner in self._teammates() else self._teammates()[0]
        return self.mailbox.send(USER, member, text, **about_task(task))

    def mark_mail_read(self) -> None:
        Mailbox(self.paths).take_unread(USER)

    def decide_plan(self, approve: bool, feedback: str = "") -> None:
        """Approve the plan, or reject it: with feedback the lead revises it, else it is dropped."""
        run = self.active_run()
        if run and run.starting:
            raise Refused("The run is still starting.", "Decide once it has shown its plan.")
        if run:
            self._send_to_run("plan", feedback, approve=approve)
        elif feedback and not approve:
            self.mailbox.send(USER, LEAD, decisions.rejection_mail(feedback), kind="plan")
        elif not (self._approve_plan() if approve else self.drop_plan()):
            raise Refused("No plan waits for a decision.", "Make one with `gitteam plan GOAL`.")

    def drop_plan(self) -> list[Task]:
        """Cancel the unapproved tasks that the lead planned in the last run, and return them."""
        run = last_run(self.paths)
        return decisions.reject_plan(self.board, self._open_tasks(), run.started) if run else []

    def decide(self, task_id: str, granted: bool, reply: str = "") -> Task:
        """Approve or reject a held change, or a teammate's plan."""
        return decisions.decide(self.board, task_id, ("change", "plan"), granted, reply, by=USER)

    def decide_access(self, name: str, granted: bool) -> None:
        """Allow or reject `host:NAME`, or the set-up `setup:ID`. A run sees the answer at once."""
        ApprovalsFile.of(self.paths).decide(name, granted)

    def lead_question(self) -> str:
        """Return the question that the lead waits to have answered, or "" if there is none."""
        return waiting_question(self.paths, self.mailbox)

    def answer_lead(self, text: str) -> Message:
        if not (question := self.lead_question()):
            raise Refused("The lead has no open question.", "`gitteam send lead TEXT` mails it.")
        return self.mailbox.send(USER, LEAD, text, kind="answer", payload={"question": question})

    def answer(self, task_id: str, text: str) -> Task:
        return decisions.decide(self.board, task_id, ("question",), True, text, by=USER)

    def pause(self) -> None:
        self._send_to_run("pause")

    def resume(self) -> None:
        self._send_to_run("resume")

    def stop(self) -> None:
        self._send_to_run("stop")

    def leave(self, task_ids: Sequence[str] | None = None) -> None:
        """Tell the run not to wait for the person on these tasks. None stands for everything."""
        self._send_to_run("leave", tasks=task_ids)

    def set_budget(self, usd: float) -> None:
        if not 0 < usd < math.inf:
            raise GitteamError(f"A budget cannot be {usd}.", "Give a number of dollars above 0.")
        self._send_to_run("budget", usd=usd)

    def add_teammate(self, role: str | None = None) -> None:
        self._send_to_run("add_teammate", role=self._role_name(role) if role else None)

    def interrupt(self, member: str, text: str = "") -> None:
        self._send_to_run("interrupt", text, member=self._check_member(member, LEAD))

    def shutdown(self, member: str, force: bool = False) -> None:
        self._send_to_run("shutdown", member=self._check_member(member), force=force)

    def assign(self, task_id: str, member_or_role: str) -> Task:
        """Move a task and its work to a teammate or a role. A new role gets a new conversation."""
        task = self.board.get(task_id)
        if member_or_role in self._teammates():
            return tasks.assign(self.board, task, role_of(member_or_role), member_or_role, USER)
        return tasks.assign(self.board, task, self._role_name(member_or_role), None, USER)

    def add_task(self, title: str) -> Task:
        return tasks.add(self.board, [Task(id="", title=title)], USER)[0]

    def retry(self, task_id: str, note: str = "") -> Task:
        return tasks.retry(self.board, [task_id], USER, note)[0]

    def cancel(self, task_id: str) -> Task:
        return tasks.cancel(self.board, [task_id], USER)[0]

    def _approve_plan(self) -> list[Task]:
        return decisions.approve_plan(self.board, self._open_tasks())

    def _open_tasks(self) -> list[Task]:
        return open_here(self.board.tasks(), self.board.clone_id)

    def _role_name(self, name: str) -> str:
        return load_roles(self.paths.repo.root).get(name).name

    def _teammates(self) -> list[str]:
        return [name for name in self.mailbox.members() if name not in (LEAD, USER)]

    def _check_member(self, member: str, *also: str) -> str:
        names = [*also, *self._teammates()]
        if member not in names:
            raise GitteamError(
                f"There is no teammate `{member}`.", f"Name one of {', '.join(names)}."
            )
        return member

    def _send_to_run(self, kind: str, text: str = "", **payload: Any) -> None:
        if not self.active_run():
            raise Refused(
                f"Team `{self.paths.team}` is not running.", "Start it with `gitteam run`."
            )
        self.mailbox.send(USER, RUN, text or kind, kind=kind, payload={**payload, "text": text})
