"""A joint chat: chosen roles and the person on one thread."""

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
    parts: TeamParts,
    topic: str,
    roles: Sequence[str],
    person: Callable[[], Awaitable[str | None]],
    rounds: int,
) -> None:
    if not roles:
        raise GitteamError("A chat needs a role to talk to.", "`gitteam agents` lists the roles.")
    chosen = [parts.roles.get(name) for name in roles]
    cast = {f"{role.name}-{chosen[: n + 1].count(role)}": role for n, role in enumerate(chosen)}
    async with open_discussion(parts, topic, cast, _BRIEFING) as table:
        await table.tell(USER, list(cast), topic)
        for number in range(1, rounds + 1):
            for member in cast:
                prompt = note(f"You are {member}, with {', '.join(cast)}. It is your turn.", number)
                outcome = await table.turn(member, prompt)
                if outcome.ending in ("budget", "error"):
                    raise Refused(f"The chat has ended: {outcome.text}")
                if outcome.text:
                    await table.tell(member, [*cast, USER], outcome.text)
            if number == rounds or (words := await person()) is None:
                return
            if words.strip():
                await table.tell(USER, list(cast), words)
