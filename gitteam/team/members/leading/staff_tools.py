"""Hire and AskToShutDown. With them the lead changes who is on the team, but not its size."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any

from pydantic import BaseModel

from gitteam.agent.base import Tool, ToolResult
from gitteam.config import LEAD, USER, Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog, MemberChanged, Notice
from gitteam.mailbox.message import RUN
from gitteam.roles.library import Roles
from gitteam.team.members.prompts import offered_roles
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.roster import Roster


class Hire(BaseModel):
    role: str


class AskToShutDown(BaseModel):
    member: str
    reason: str = ""


@dataclass
class StaffTools:
    config: Config
    roles: Roles
    mail: MailRouter
    roster: Roster
    events: EventLog
    _asked_to_go: set[str] = field(default_factory=set)
    """The lead may fill these members' places again, but none that the person took away."""

    def tools(self) -> list[Tool[Any]]:
        hire = (
            "Add a teammate of a role now, to consult by mail or to fill a place that you freed. "
            "A task gets a teammate of its role without this."
        )
        shut_down = (
            "Have a teammate leave, and its task go to another. A busy one may decline once. "
            "One fewer then works at once, until you hire."
        )
        return [
            Tool("Hire", hire, Hire, self._hire),
            Tool("AskToShutDown", shut_down, AskToShutDown, self._ask_to_shut_down),
        ]

    async def _hire(self, call: Hire) -> ToolResult:
        roster, role = self.roster, self.roles.get(call.role)
        offered = [r.name for r in offered_roles(self.config, self.roles) if r.mode == "teammate"]
        if role.name not in offered:
            raise GitteamError(f"You cannot hire `{role.name}`.", f"Roles: {', '.join(offered)}.")
        on_the_team = (roster.hired | roster.busy) - roster.shut_down
        if freed := self._asked_to_go & roster.shut_down:
            self._asked_to_go.remove(min(freed))
            roster.grow()
        elif len(on_the_team) >= roster.size:
            raise GitteamError(
                f"Every place is taken (`teammates`), by {', '.join(sorted(on_the_team))}.",
                "Ask one to shut down first, or name the role in a task.",
            )
        known = {*on_the_team, *roster.shut_down, *roster.latest_task}
        name = next(name for n in count(1) if (name := f"{role.name}-{n}") not in known)
        await self.mail.join(name)
        roster.hired.add(name)
        self.events.emit(MemberChanged(member=name, state="idle", role=role.name))
        self.events.emit(Notice(text=f"The lead hires {name}; {roster.size} can work at once."))
        return ToolResult(f"{name} has joined. It answers your mail, and takes its role's tasks.")

    async def _ask_to_shut_down(self, call: AskToShutDown) -> ToolResult:
        roster, gone = self.roster, {LEAD, USER, *self.roster.shut_down}
        members = [name for name in await self.mail.members() if name not in gone]
        if call.member not in members:
            raise GitteamError(
                f"There is no teammate `{call.member}`.", f"Name one of {', '.join(members)}."
            )
        leaving = {call.member, *self._asked_to_go, *roster.asked_to_shut_down} - roster.shut_down
        if len(leaving) >= roster.size:
            raise GitteamError("Nobody would be left to work.", "Change or cancel its task.")
        self._asked_to_go.add(call.member)
        request = f"The lead asks you to shut down. {call.reason}".strip()
        order = {"member": call.member, "force": False, "request": request}
        await self.mail.send(LEAD, RUN, "shutdown", kind="shutdown", payload=order)
        return ToolResult(f"{call.member} is asked to shut down. Asking again stops it.")
