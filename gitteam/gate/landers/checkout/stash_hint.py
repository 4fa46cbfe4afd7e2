"""Words the command that puts aside the user's edits for which a landing waits."""

import shlex
from collections.abc import Sequence
from pathlib import Path

_INTRODUCTION = "\nTo stash them: "
_MAX_FILES = 50


def with_stash_command(text: str, checkout: Path, files: Sequence[str]) -> str:
    paths = [_literally(name) for name in files[:_MAX_FILES]]
    # With --all it also takes a named file that is untracked or ignored.
    command = ["git", "-C", str(checkout), "stash", "push", "--all", "--", *paths]
    return text + _INTRODUCTION + shlex.join(command)


def split_stash_command(reason: str) -> tuple[str, str]:
    """Split a task's reason into its text and its command, which is "" for any other reason."""
    text, _, command = reason.partition(_INTRODUCTION)
    return text, command


def _literally(name: str) -> str:
    is_pattern = name.startswith(":") or any(character in name for character in "*?[\\")
    return f":(literal){name}" if is_pattern else name
