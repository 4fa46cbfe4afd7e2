"""Runs a repository's commit hooks in the sandbox, as `git commit -m` would run them."""

import re
import shlex
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from gitteam.git import scripts
from gitteam.git.history import FINAL_TRAILERS
from gitteam.workspace.base import CommandResult
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.commit_hooks import Hook
from gitteam.workspace.files.tree import Tree

_MESSAGE_FILE = "COMMIT_EDITMSG"
_ARGUMENTS = {
    "pre-commit": "",
    "prepare-commit-msg": f".git/{_MESSAGE_FILE} message",
    "commit-msg": f".git/{_MESSAGE_FILE}",
}
# The scripts of lefthook and old versions of husky print this, check nothing, and exit with 0.
_RUNNER_NOT_FOUND = re.compile(r"^Can't find (lefthook|Husky|\S+ in PATH)", re.MULTILINE)


def signed_off(message: str, host: Host) -> str:
    line, message = f"Signed-off-by: {host.git_settings.committer}", message.rstrip()
    if line in message.splitlines():
        return message
    return f"{message}\n{line}" if FINAL_TRAILERS.search(message) else f"{message}\n\n{line}"


@dataclass(frozen=True)
class HookRunner:
    """The workspace's git must have HEAD at the base, and the whole change staged."""

    host: Host
    run_command: Callable[..., Awaitable[CommandResult]]
    git_folder: Tree
    hooks_folder: str

    async def run(self, message: str) -> tuple[CommandResult, str]:
        """Return the result, whose output names a hook that refused, and the edited message."""
        unstaged_before, edited = await self._unstaged_files(), message
        for hook in self.host.commit_hooks.hooks:
            result, after = await self._run_hook(hook, edited)
            signed = signed_off(edited, self.host)
            if hook.event == "commit-msg" and not result.ok and signed != edited:
                # It may demand a sign-off, which a model is not allowed to write.
                result, after = await self._run_hook(hook, signed)
            if not result.ok:
                verb = "timed out" if result.timed_out else "refused the commit"
                output = f"The {hook.event} hook ({hook.name}) {verb}:\n{result.output}"
                return replace(result, output=output), message
            edited = after
        # A commit holds only what a hook has staged, so its other edits are undone.
        if names := await self._unstaged_files() - unstaged_before:
            result = await self._shell(scripts.RESTORE_FROM_INDEX, b"\0".join(names))
            if not result.ok:
                output = f"The commit hooks left edits that cannot be undone:\n{result.output}"
                return replace(result, output=output), message
        return CommandResult(exit_code=0, output=""), edited

    async def _run_hook(self, hook: Hook, message: str) -> tuple[CommandResult, str]:
        self.git_folder.replace(_MESSAGE_FILE, f"{message.rstrip()}\n".encode(errors="replace"))
        result = await self._shell(f"{scripts.AS_A_HOOK}\n{self._command(hook)}")
        if result.ok and _RUNNER_NOT_FOUND.search(result.output):
            advice = "It checked nothing. The person must put that program on PATH or in `setup`."
            result = replace(result, exit_code=1, output=f"{result.output}{advice}")
        edited = self.git_folder.read_if_there(_MESSAGE_FILE).decode(errors="replace").strip()
        if result.ok and not edited:
            result = replace(result, exit_code=1, output="It left the commit message empty.")
        return result, self.host.secrets.redact_known(edited)

    def _command(self, hook: Hook) -> str:
        arguments = _ARGUMENTS[hook.event]
        if hook.command:
            return f'set -- {arguments}\n{hook.command} "$@"'
        script = shlex.quote(f"{self.hooks_folder}/{hook.event}")
        if not self.host.commit_hooks.path_in_checkout:
            return f"{script} {arguments}"
        # The change itself may remove a tracked hook. A link that leads nowhere is an error.
        return f"if [ -x {script} ] || [ -L {script} ]; then {script} {arguments}; fi"

    async def _unstaged_files(self) -> set[bytes]:
        await self._shell(scripts.LIST_UNSTAGED)
        return set(self.git_folder.read_if_there("unstaged").split(b"\0")) - {b""}

    async def _shell(self, command: str, stdin: bytes = b"") -> CommandResult:
        user = self.host.git_settings.identity
        env = {
            "GIT_INDEX_FILE": ".git/index",
            "GIT_EDITOR": ":",
            "GIT_AUTHOR_NAME": user["user.name"],
            "GIT_AUTHOR_EMAIL": user["user.email"],
            "GIT_AUTHOR_DATE": f"@{int(time.time())} {time.strftime('%z')}",
        }
        timeout = self.host.config.command_timeout
        return await self.run_command(command, timeout=timeout, stdin=stdin, env=env)
