"""Picks the user's git settings that a sandbox may see: those that affect files, and their name."""

import os
from collections.abc import Iterable

from gitteam.git.config import identity, matching_settings
from gitteam.git.repo import Repo
from gitteam.text import without_url_logins
from gitteam.workspace.files.conversion import filters_for_agents

_SHARED = r"^core\.(autocrlf|eol|whitespace|precomposeunicode)$"


class GitSettings:
    def __init__(self, repo: Repo) -> None:
        """Read the settings. This blocks."""
        self.shared = matching_settings(repo.git, _SHARED) | filters_for_agents(repo)
        self.committer = identity(repo.git, "COMMITTER") or "gitteam <gitteam@localhost>"
        name, _, address = self.committer.removesuffix(">").rpartition(" <")
        self.identity = {"user.name": name, "user.email": address}
        origin = matching_settings(repo.git, r"^remote\.origin\.url$")
        self.origin = without_url_logins(origin.get("remote.origin.url", ""))
        sources = {
            "info/attributes": repo.common_dir / "info/attributes",
            "info/exclude": repo.common_dir / "info/exclude",
            "info/user-attributes": repo.attributes_file,
            "info/user-ignore": repo.excludes_file,
        }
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
