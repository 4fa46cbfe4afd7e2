"""Reads a file in a sandbox's own temporary folder.

The host cannot open that folder under every kind of sandbox, so a command inside reads the file.
"""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from gitteam.workspace.base import PathRefused, Process
from gitteam.workspace.files.tree import MAX_FILE_BYTES, is_within

_VARIABLE = "$TMPDIR/"
_SECONDS = 60
# No link may lead out of the folder, or into the worktree, where rules can forbid a file.
_READ = """
root=$(pwd -P) && cd -P "$TMPDIR" && top=$PWD && cd -P -- "$1" || exit
case $PWD/ in "$root"/*) exit 1 ;; "$top"/*) ;; *) exit 1 ;; esac
test -f "./$2" && test ! -L "./$2" && command -p head -c "$3" "./$2"
"""


def is_temp_path(path: str, root: str) -> bool:
    if path.startswith(_VARIABLE):
        return True
    path = posixpath.normpath(path)
    return is_within(path, "/tmp", "/private/tmp") and not is_within(path, root)


async def read_temp_file(spawn: Callable[[Sequence[str]], Awaitable[Process]], path: str) -> bytes:
    if "\0" in path:
        raise not_a_temp_file(path)
    folder, name = posixpath.split(path.removeprefix(_VARIABLE))
    process = await spawn(["sh", "-c", _READ, "sh", folder or ".", name, str(MAX_FILE_BYTES + 1)])
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS):
                data = await process.stdout.read()
                if len(data) > MAX_FILE_BYTES:
                    problem = f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB."
                    raise PathRefused(problem, "Look at a part of it with Bash.")
                if (await process.wait()).ok:
                    return data
        raise not_a_temp_file(path)
    finally:
        await process.kill()


def not_a_temp_file(path: str) -> PathRefused:
    return PathRefused(
        f"{path} leads outside the workspace, and is no file in a sandbox's own $TMPDIR.",
        "Use Bash for a folder or a link there.",
    )
