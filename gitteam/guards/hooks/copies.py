"""Runs a hook with its scripts as they were when the run started.

A script that the workspace holds unchanged runs in place. Otherwise the scripts are unpacked into
a new temporary folder for that one run, so nothing that an agent did to them earlier counts.
"""

import io
import os
import posixpath
import re
import shlex
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from gitteam.guards.hooks.config import Hook
from gitteam.guards.hooks.scripts import CONFIG_FOLDER, HOME_FOLDER, PLUGIN_FOLDER, PROJECT_FOLDER
from gitteam.roles.user_folder import user_path
from gitteam.workspace.base import CommandResult, PathRefused, Workspace

NOT_EXECUTABLE = 126
# Without a template, the mktemp of macOS ignores $TMPDIR.
_MAKE_FOLDER = 'command -p mktemp -d "${TMPDIR:-/tmp}/tmp.XXXXXXXXXX"'
_SECONDS_TO_UNPACK = 60


async def run_hook(
    hook: Hook, workspace: Workspace, checkout: Path, stdin: bytes, env: Mapping[str, str]
) -> CommandResult:
    project_folder = posixpath.normpath(f"{workspace.root}/{hook.source.folder}")

    async def run(command: str, copies: str = "") -> CommandResult:
        variables = {**env, "CLAUDE_PROJECT_DIR": project_folder, "PYTHONDONTWRITEBYTECODE": "1"}
        if hook.source.plugin:
            variables["CLAUDE_PLUGIN_ROOT"] = _copy_of(str(hook.source.plugin), copies)
        # The checkout's own path leads to the workspace only in a sandbox that can mount.
        command = command.replace(f"{checkout}/", f"{workspace.root}/")
        return await workspace.run(
            f'cd "$CLAUDE_PROJECT_DIR" || exit {NOT_EXECUTABLE}\n{command}',
            timeout=hook.timeout,
            stdin=stdin,
            env=variables,
            separate_stderr=True,
        )

    changed = [name for name in hook.scripts.files if not await _is_in(workspace, hook, name)]
    if not changed:
        result = await run(hook.command)
        if result.exit_code != NOT_EXECUTABLE or not hook.scripts.files:
            return result
    made = await workspace.run(_MAKE_FOLDER, timeout=_SECONDS_TO_UNPACK)
    if not made.ok:
        return _failure(f"Its scripts could not be copied: {made.output}")
    copies = made.output.strip()
    try:
        command = _relocated(hook.command, hook, checkout, copies)
        if changed and command == hook.command:
            return _failure(f"{changed[0]} is not as it was when the run started. Restore it.")
        unpacked = await workspace.run(
            _unpack_command(hook, workspace.root, copies),
            timeout=_SECONDS_TO_UNPACK,
            stdin=_archive(hook, checkout, copies),
        )
        if not unpacked.ok:
            return _failure(f"Its scripts could not be copied: {unpacked.output}")
        return await run(command, copies)
    finally:
        await workspace.run(f"command -p rm -rf {shlex.quote(copies)}", timeout=_SECONDS_TO_UNPACK)


async def _is_in(workspace: Workspace, hook: Hook, name: str) -> bool:
    with suppress(PathRefused):
        return not posixpath.isabs(name) and await workspace.read(name) == hook.scripts.files[name]
    return False


def _failure(reason: str) -> CommandResult:
    return CommandResult(exit_code=NOT_EXECUTABLE, output="", stderr=reason)


def _copy_of(name: str, copies: str) -> str:
    return f"{copies}/outside{name}" if posixpath.isabs(name) else f"{copies}/project/{name}"


def _relocated(text: str, hook: Hook, checkout: Path, copies: str, own: str = "") -> str:
    """Make the paths of the hook's scripts lead to their copies, except a script's `own` path."""
    project = checkout / hook.source.folder
    folders = [
        (project, f"{PROJECT_FOLDER}|\\."),
        (Path.home(), HOME_FOLDER),
        (user_path(".claude"), CONFIG_FOLDER),
        (hook.source.plugin or project, PLUGIN_FOLDER),
    ]
    for name in hook.scripts.by_path - {own}:
        path = checkout / name
        forms = [re.escape(str(path)), re.escape(os.path.relpath(path, project))]
        for folder, variable in folders:
            if path.is_relative_to(folder):
                rest = re.escape(f"/{path.relative_to(folder)}")
                forms.append(rf"(?:{variable})[\"']*{rest}")
        copy = _copy_of(name, copies)

        def with_same_quotes(found: re.Match[str], copy: str = copy) -> str:
            return "".join(re.findall("[\"']", found[0])) + copy

        pattern = rf"(?<![\w./}}~-])(?:{'|'.join(forms)})(?![\w./-])"
        text = re.sub(pattern, with_same_quotes, text)
    return text


def _archive(hook: Hook, checkout: Path, copies: str) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in hook.scripts.files.items():
            if b"\0" not in data:
                data = os.fsencode(_relocated(os.fsdecode(data), hook, checkout, copies, name))
            entry = tarfile.TarInfo(_copy_of(name, "."))
            entry.size, entry.mode = len(data), 0o555
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def _unpack_command(hook: Hook, root: str, copies: str) -> str:
    """Unpack the scripts among links to the rest of the project, which they may expect nearby."""
    in_project = (name for name in hook.scripts.files if not posixpath.isabs(name))
    folders = sorted({str(folder) for name in in_project for folder in PurePosixPath(name).parents})
    lines = [f"command -p tar -xmof - -C {shlex.quote(copies)} || exit"]
    for folder in folders:
        real, copy = shlex.quote(f"{root}/{folder}"), shlex.quote(_copy_of(folder, copies))
        lines.append(f"command -p ln -s {real}/* {real}/.[!.]* {copy}/ 2>/dev/null")
    return "\n".join([*lines, "exit 0"])
