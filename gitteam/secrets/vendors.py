"""Knows where each model vendor keeps the user's credentials: in which variables and files."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ACTION_KEYS = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "GEMINI_API_KEY")
"""The GitHub Action has an input for each of these."""
KEY_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("ANTHROPIC_FOUNDRY_API_KEY", "AZURE_CLIENT_SECRET", "AWS_BEARER_TOKEN_BEDROCK"),
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("OPENAI_API_KEY", "CODEX_API_KEY", "OPENCODE_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    *("GITHUB_TOKEN", "GH_TOKEN"),
)
CLAUDE_SIGN_IN = ".claude/.credentials.json"
CODEX_SIGN_IN = ".codex/auth.json"
GEMINI_SIGN_IN = ".gemini/oauth_creds.json"
OPENCODE_SIGN_IN = ".local/share/opencode/auth.json"
SIGN_IN_FILES = (CLAUDE_SIGN_IN, CODEX_SIGN_IN, GEMINI_SIGN_IN, OPENCODE_SIGN_IN)
"""These are relative to the home folder."""

_MOVED_BY = {
    ".claude": "CLAUDE_CONFIG_DIR",
    ".codex": "CODEX_HOME",
    ".local/share": "XDG_DATA_HOME",
}


def users_file(name: str) -> Path:
    """Return where the user keeps the file that is at `name` in the home folder by default."""
    for folder, variable in _MOVED_BY.items():
        if Path(name).is_relative_to(folder) and (moved_to := os.environ.get(variable)):
            return Path(moved_to).expanduser().absolute() / Path(name).relative_to(folder)
    return Path.home() / name


def json_fields(data: bytes) -> dict[str, str] | None:
    """Map the path of each text in a JSON object, such as `.tokens.id`, to the text.

    Return None if `data` is not a whole JSON object.
    """
    try:
        value = json.loads(data)
        return dict(_texts(value, "")) if isinstance(value, dict) else None
    except (ValueError, RecursionError):
        return None


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and value:
        yield path, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _texts(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for number, inner in enumerate(value):
            yield from _texts(inner, f"{path}.{number}")
