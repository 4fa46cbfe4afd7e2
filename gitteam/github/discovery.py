"""Which GitHub, which repository and which token a checkout means."""

import os
import re
import subprocess

from gitteam.errors import GitteamError
from gitteam.git.remotes import remote_urls
from gitteam.git.repo import Repo
from gitteam.github.client import GitHub

_PUBLIC_HOST = "github.com"
_REMOTE = re.compile(
    r"(?P<scheme>\w+://)?(?:[^/]*@)?(?:ssh\.|www\.)?(?P<host>[\w.-]+)(?(scheme)(?::\d+)?/|:)"
    r"(?P<repository>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


def connect(repo: Repo, remote: str = "origin") -> GitHub:
    """GITHUB_REPOSITORY and GITHUB_API_URL say; without them, the remote's address does."""
    found = next(filter(None, map(_REMOTE.fullmatch, remote_urls(repo.git, remote))), None)
    repository = os.environ.get("GITHUB_REPOSITORY") or (found and found["repository"])
    if not repository:
        raise GitteamError(
            f"The remote `{remote}` does not name a GitHub repository.",
            "Add it with `git remote add`, or set GITHUB_REPOSITORY to owner/name.",
        )
    host = found["host"] if found else _PUBLIC_HOST
    named_url = os.environ.get("GITHUB_API_URL", "").rstrip("/")
    # A remote can be any host, and must not be handed the token for github.com.
    variables = ["GITHUB_TOKEN", "GH_TOKEN"] if named_url or host == _PUBLIC_HOST else []
    variables += ["GH_ENTERPRISE_TOKEN"] if host != _PUBLIC_HOST else []
    token = next(filter(None, map(os.environ.get, variables)), "") or _token_of_gh(host)
    return GitHub(named_url or _api_url(host), repository, token.strip())


def _api_url(host: str) -> str:
    hosted = host == _PUBLIC_HOST or host.endswith(".ghe.com")
    return f"https://api.{host}" if hosted else f"https://{host}/api/v3"


def _token_of_gh(host: str) -> str:
    command = ["gh", "auth", "token", f"--hostname={host}"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
