"""Runs one of the user's filters or merge drivers. `git/drivers.py` writes the call.

The arguments are the driver's kind, the checkout, the git folder, each command as `STAGE=COMMAND`,
and `--`. For a merge driver, they go on with the folder that holds git's three files, and the
values of the placeholders.
"""

import asyncio
import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from gitteam.errors import GitteamError
from gitteam.git.driver_commands import Kind
from gitteam.git.drivers import MERGE_PLACEHOLDERS
from gitteam.workspace.drivers.protocol import FilterServer
from gitteam.workspace.drivers.runner import Runner
from gitteam.workspace.drivers.user_rights import open_user_rights
from gitteam.workspace.files.tree import Tree

_COULD_NOT_RUN = 127
_MAX_ERROR_BYTES = 1 << 16
_WHY_A_SANDBOX = (
    "It ran in a sandbox, without your home folder, keys or network, because it may run files of "
    "the repository. If it needs those, move its script out of the repository and give its full "
    "path in your git config."
)
_WHY_FILES_ARE_HIDDEN = (
    "It ran with your rights, so it could not read your checkout or the workspaces, which hold "
    "what agents wrote. If it needs a script, module or key from there, give it a copy elsewhere."
)


def _open_runner(
    kind: Kind, checkout: Path, git_dir: Path, commands: Mapping[str, str]
) -> AbstractAsyncContextManager[Runner]:
    if kind is not Kind.SANDBOXED:
        return open_user_rights(checkout, git_dir)
    # This import takes longer than most filters do.
    from gitteam.workspace.drivers.sandbox import open_sandbox

    return open_sandbox(checkout, commands.values())


async def _run(
    opening: AbstractAsyncContextManager[Runner],
    commands: Mapping[str, str],
    merge_arguments: list[str],
) -> int:
    async with opening as runner:
        if "driver" in commands:
            folder, *values = merge_arguments
            return await _merge(runner, commands["driver"], Path(folder), values)
        if "process" in commands:
            return await runner.run(commands["process"], (0, 1, 2), timed=False)
        await _serve_filter(runner, commands)
        return 0


async def _serve_filter(runner: Runner, commands: Mapping[str, str]) -> None:
    server = FilterServer(sys.stdin.buffer, sys.stdout.buffer)
    server.greet(commands)
    while True:
        with TemporaryFile() as before, TemporaryFile() as after:
            request = server.next_request(before)
            if not request:
                return
            stage, path = request
            command = _filled_in(commands[stage], {"%f": path})
            code, errors = await _run_checked(runner, command, before, after)
            if code != 0:
                raise GitteamError(errors or f"Its exit code was {code}.")
            server.answer(after)


async def _merge(runner: Runner, command: str, folder: Path, values: list[str]) -> int:
    placeholders = dict(zip(MERGE_PLACEHOLDERS, values, strict=True))
    files = Tree(runner.files)
    for name in values[:3]:
        files.replace(name, (folder / name).read_bytes())
    command = _filled_in(command, placeholders)
    with open(os.devnull, "rb") as nothing:
        code, errors = await _run_checked(runner, command, nothing, sys.stderr.buffer)
    print(errors, file=sys.stderr)
    result = placeholders["%A"]
    (folder / result).write_bytes(files.read(result))
    return code


async def _run_checked(
    runner: Runner, command: str, stdin: IO[bytes], stdout: IO[bytes]
) -> tuple[int, str]:
    """Return the exit code and the errors."""
    with TemporaryFile() as stderr:
        code = await runner.run(command, (stdin.fileno(), stdout.fileno(), stderr.fileno()))
        stderr.seek(0)
        errors = stderr.read(_MAX_ERROR_BYTES).decode(errors="replace").strip()
    # A script that cannot read its key or its next step may well go on without, and exit with 0.
    if runner.names_a_withheld_file(errors):
        raise GitteamError(errors)
    return code, errors


def _filled_in(command: str, values: Mapping[str, str]) -> str:
    """Replace the placeholders as git does."""
    words = {"%%": "%", **{name: shlex.quote(value) for name, value in values.items()}}
    return re.sub("%.", lambda found: words.get(found[0], found[0]), command)


def main(arguments: list[str]) -> int:
    end = arguments.index("--")
    name, checkout, git_dir, *stages = arguments[:end]
    kind, commands = Kind[name], dict(stage.partition("=")[::2] for stage in stages)
    opening = _open_runner(kind, Path(checkout), Path(git_dir), commands)
    try:
        code = asyncio.run(_run(opening, commands, arguments[end + 1 :]))
    except GitteamError as error:
        print(error, file=sys.stderr)
        code = _COULD_NOT_RUN
    if code not in (0, 1):
        print(_WHY_A_SANDBOX if kind is Kind.SANDBOXED else _WHY_FILES_ARE_HIDDEN, file=sys.stderr)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
