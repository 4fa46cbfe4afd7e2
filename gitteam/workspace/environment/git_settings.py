"""Picks the user's git settings that a sandbox may see: those that affect files, and their name."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from gitteam.git.config import identity, matching_settings
from gitteam.git.repo import Repo

_SHARED = r"^core\.(autocrlf|eol|symlinks|whitespace|precomposeunicode)$"
_RULE_FILES = {"attributes": "core.attributesfile", "ignore": "core.excludesfile"}
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")


class GitSettings:
    def __init__(self, repo: Repo) -> None:
        """Read the settings. This blocks."""
        self.shared = matching_settings(repo.git, _SHARED)
        self.committer = identity(repo.git, "COMMITTER") or "gitteam <gitteam@localhost>"
        name, _, address = self.committer.removesuffix(">").rpartition(" <")
        self.identity = {"user.name": name, "user.email": address}
        others = matching_settings(
            repo.git, r"^(core\.(attributes|excludes)file|remote\.origin\.url)$"
        )
        self.origin = _USER_IN_URL.sub("", others.get("remote.origin.url", ""))
        config_home = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config")
        sources = {
            "info/attributes": repo.common_dir / "info/attributes",
            "info/exclude": repo.common_dir / "info/exclude",
        }
        for kind, key in _RULE_FILES.items():
            path = os.path.expanduser(others.get(key, config_home / "git" / kind))
            sources[f"info/user-{kind}"] = repo.root / path
        self.files = {
            name: path.read_bytes() if path.is_file() else b"" for name, path in sources.items()
        }
        """These are the attributes and ignore rules that no commit holds, by path in `.git`."""


def config_text(settings: Iterable[tuple[str, str]]) -> bytes:
    """Return the content of a git config file that has these settings."""
    lines = []
    for key, value in settings:
        section, *subsection, name = key.split(".")
        header = f"{section} {_quoted('.'.join(subsection))}" if subsection else section
        lines.append(f"[{header}]\n\t{name} = {_quoted(value)}\n")
    return os.fsencode("".join(lines))


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
