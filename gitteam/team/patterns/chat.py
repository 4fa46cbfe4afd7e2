"""A chat between the person and some roles. Who is addressed speaks next; the others may pass."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from gitteam.agent.base import Tool, end_turn
from gitteam.config import USER
from gitteam.errors import GitteamError, Refused
from gitteam.team.lifecycle.schedule import role_of
from gitteam.team.members.discussion import Discussion
from gitteam.team.members.prompts import note
from gitteam.team.members.tools.board import NoArguments
from gitteam.team.patterns.discussion import open_discussion
from gitteam.team.start.parts import TeamParts
from gitteam.team.state.mail_router import MailRouter

_BRIEFING = (
    "This is a discussion, not a coding job: no file that you change is kept. Your reply goes to "
    "the person and to everyone else in it. Speak from your own role, briefly, and check the code "
    "before you claim something about it. Add to what was said or dispute it; never repeat it. "
    "To hear from someone next, write @ before their name."
)
_PASS = Tool("Pass", "Stay silent: you have nothing to add.", NoArguments, end_turn, essential=True)
_TURNS_PER_MEMBER = 2
_MENTION = re.compile(r"(?<![\w.])@([\w-]+)")
_OPENING = re.compile(r"\s*((?:[\w-]+(?:, | and ))*[\w-]+)[,:]")


async def chat(
    team: TeamParts,
    topic: str,
    roles: Sequence[str],
    person: Callable[[], Awaitable[str | None]],
    rounds: int,
) -> None:
    if not roles:
        raise GitteamError("A chat needs a role to talk to.", "`gitteam agents` lists the roles.")
    chosen = [team.roles.get(name) for name in roles]
    members = {f"{role.name}-{chosen[: n + 1].count(role)}": role for n, role in enumerate(chosen)}
    async with open_discussion(team, topic, members, _BRIEFING) as (discussion, mail, _):
        conversation = _Conversation(discussion, mail, list(members))
        said: str | None = topic
        for number in range(1, rounds + 1):
            if said is None:
                return
            await conversation.round(said, number)
            said = await person() if number < rounds else None


def addressed(text: str, names: Sequence[str]) -> list[str]:
    """List who is addressed, by name or role: with `@`, or in an opening such as `tester, ...`."""
    opening = _OPENING.match(text)
    words = [*re.split(", | and ", opening[1] if opening else ""), *_MENTION.findall(text)]
    found = (
        name
        for word in words
        for name in names
        if word.lower() in (name.lower(), role_of(name).lower())
    )
    return list(dict.fromkeys(found))


@dataclass
class _Conversation:
    discussion: Discussion
    mail: MailRouter
    names: list[str]

    async def round(self, person_said: str, number: int) -> None:
        """Let the members speak until nobody is due, or each has had its share of turns."""
        if person_said.strip():
            await self._tell(USER, person_said)
        due = addressed(person_said, self.names) or list(self.names)
        turns = dict.fromkeys(self.names, 0)
        while due:
            member = due.pop(0)
            turns[member] += 1
            reply = await self._speak(member, (number, turns[member]))
            called = [
                name
                for name in addressed(reply, self.names)
                if name != member and turns[name] < _TURNS_PER_MEMBER
            ]
            due = list(dict.fromkeys([*called, *due]))

    async def _speak(self, member: str, occasion: object) -> str:
        text = f"You are {member}, with {', '.join(self.names)}. It is your turn: speak, or Pass."
        outcome = await self.discussion.turn(member, note(text, occasion), tools=[_PASS])
        if outcome.ending in ("budget", "error"):
            raise Refused(f"The chat has ended: {outcome.text}")
        if outcome.text:
            await self._tell(member, outcome.text)
        return outcome.text

    async def _tell(self, speaker: str, text: str) -> None:
        for listener in [*self.names, USER]:
            if listener != speaker:
                await self.mail.send(speaker, listener, text)
