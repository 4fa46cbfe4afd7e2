"""Runs one of the user's filters or merge drivers in a sandbox. `git/drivers.py` writes the call.

The arguments are the checkout, each command as `STAGE=COMMAND`, and `--`. For a merge driver, they
go on with the folder that holds git's three files, and the values of the placeholders.
"""

import asyncio
import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from gitteam.errors import GitteamError
from gitteam.git.drivers import MERGE_PLACEHOLDERS
from gitteam.workspace.drivers.protocol import FilterServer
from gitteam.workspace.drivers.sandbox import DriverSandbox, open_sandbox
from gitteam.workspace.files.tree import Tree

_COULD_NOT_RUN = 127
_MAX_ERROR_BYTES = 1 << 16
_WHY_A_SANDBOX = (
    "It ran in a sandbox, without your home folder, keys or network, because it may run files of "
    "the repository. If it needs those, move its script out of the repository and give its full "
    "path in your git config."
)


async def _run(checkout: Path, commands: Mapping[str, str], merge_arguments: list[str]) -> int:
    async with open_sandbox(checkout, commands.values()) as sandbox:
        if "driver" in commands:
            folder, *values = merge_arguments
            return await _merge(sandbox, commands["driver"], Path(folder), values)
        if "process" in commands:
            return await sandbox.run(commands["process"], (0, 1, 2), timed=False)
        await _serve_filter(sandbox, commands)
        return 0


async def _serve_filter(sandbox: DriverSandbox, commands: Mapping[str, str]) -> None:
    server = FilterServer(sys.stdin.buffer, sys.stdout.buffer)
    server.greet(commands)
    while True:
        with TemporaryFile() as before, TemporaryFile() as after:
            request = server.next_request(before)
            if not request:
                return
            stage, path = request
            await _filter(sandbox, _filled_in(commands[stage], {"%f": path}), before, after)
            server.answer(after)


async def _filter(
    sandbox: DriverSandbox, command: str, before: IO[bytes], after: IO[bytes]
) -> None:
    with TemporaryFile() as errors:
        code = await sandbox.run(command, (before.fileno(), after.fileno(), errors.fileno()))
        errors.seek(0)
        said = errors.read(_MAX_ERROR_BYTES).decode(errors="replace").strip()
    # A script that cannot read its key may well go on with an empty one.
    if code != 0 or sandbox.names_a_withheld_file(said):
        raise GitteamError(said or f"Its exit code was {code}.")


async def _merge(sandbox: DriverSandbox, command: str, folder: Path, values: list[str]) -> int:
    placeholders = dict(zip(MERGE_PLACEHOLDERS, values, strict=True))
    files = Tree(sandbox.files)
    for name in values[:3]:
        files.replace(name, (folder / name).read_bytes())
    with open(os.devnull) as nothing:
        code = await sandbox.run(_filled_in(command, placeholders), (nothing.fileno(), 2, 2))
    result = placeholders["%A"]
    (folder / result).write_bytes(files.read(result))
    return code


def _filled_in(command: str, values: Mapping[str, str]) -> str:
    """Replace the placeholders as git does."""
    words = {"%%": "%", **{name: shlex.quote(value) for name, value in values.items()}}
    return re.sub("%.", lambda found: words.get(found[0], found[0]), command)


def main(arguments: list[str]) -> int:
    end = arguments.index("--")
    checkout, *stages = arguments[:end]
    commands = dict(stage.partition("=")[::2] for stage in stages)
    try:
        code = asyncio.run(_run(Path(checkout), commands, arguments[end + 1 :]))
    except GitteamError as error:
        print(error, file=sys.stderr)
        code = _COULD_NOT_RUN
    if code not in (0, 1):
        print(_WHY_A_SANDBOX, file=sys.stderr)
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
