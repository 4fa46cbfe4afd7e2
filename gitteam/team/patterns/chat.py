"""A chat in which the chosen roles and the person take turns."""

from collections.abc import Awaitable, Callable, Sequence

from gitteam.config import USER
from gitteam.errors import GitteamError, Refused
from gitteam.team.members.prompts import note
from gitteam.team.patterns.discussion import open_discussion
from gitteam.team.run.wiring import TeamParts

_BRIEFING = (
    "This is a discussion, not a coding job: no file that you change is kept. Your reply goes to "
    "the person and to everyone else in it. Speak from your own role, briefly, and check the code "
    "before you claim something about it. Add to what was said or dispute it; never repeat it."
)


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
    names = list(members)
    async with open_discussion(team, topic, members, _BRIEFING) as (discussion, _, _):
        await discussion.tell(USER, names, topic)
        for number in range(1, rounds + 1):
            for member in names:
                text = f"You are {member}, with {', '.join(names)}. It is your turn."
                outcome = await discussion.turn(member, note(text, number))
                if outcome.ending in ("budget", "error"):
                    raise Refused(f"The chat has ended: {outcome.text}")
                if outcome.text:
                    await discussion.tell(member, [*names, USER], outcome.text)
            if number == rounds or (said := await person()) is None:
                return
            if said.strip():
                await discussion.tell(USER, names, said)
