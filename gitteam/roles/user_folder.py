"""Finds the user's own roles, skills and settings, which apply to every project."""

import os
from pathlib import Path


def user_path(name: str) -> Path:
    """Return `~/name`, except that `CLAUDE_CONFIG_DIR` moves `~/.claude`."""
    top, _, rest = name.partition("/")
    if top == ".claude" and (moved := os.environ.get("CLAUDE_CONFIG_DIR")):
        return Path(moved).expanduser().absolute() / rest
    return Path.home() / name
