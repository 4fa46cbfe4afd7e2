"""Puts the user's sign-in in an outside agent's home, for as long as the agent runs."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from gitteam.agent.outside.programs import Program
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.secrets import Secrets
from gitteam.secrets.vendors import users_file
from gitteam.waiting import run_to_completion
from gitteam.workspace.files.tree import Tree

_KEEPER = "gitteam.agent.outside.sign_in_keeper"


@asynccontextmanager
async def signed_in(
    program: Program, home: Path, secrets: Secrets, events: EventLog
) -> AsyncIterator[None]:
    """The program must have ended before this does, so that its last refresh is saved."""
    link_in_home(home, program.shared_sign_ins())
    names = program.copied_sign_ins()
    if not any(os.path.exists(users_file(name)) or os.path.exists(home / name) for name in names):
        yield
        return
    for name in names:
        secrets.keys.watch(users_file(name))
        secrets.keys.watch(home / name)
    pipe = asyncio.subprocess.PIPE
    keeper = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", _KEEPER, str(home), *names),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    )
    try:
        if is_ready := bool(keeper.stdout and await keeper.stdout.readline()):
            yield
    finally:
        _, output = await run_to_completion(keeper.communicate(b"."))
        problem = output.decode(errors="replace").strip()
    if not is_ready:
        raise GitteamError(f"The sign-in of `{program.name}` cannot be copied: {problem}")
    if keeper.returncode:
        events.warn(
            f"The sign-in of `{program.name}` may have been refreshed, and cannot be saved to your "
            f"own file: {problem} Copy it from {home}, or sign in again."
        )


def link_in_home(home: Path, links: Mapping[str, Path]) -> None:
    """Link each name to its path. A link that is there stays, as another agent may be using it."""
    for name, path in links.items():
        if not (os.path.isabs(name) or os.path.islink(home / name)):
            Tree(home).link(name, path)
