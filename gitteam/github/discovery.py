"""Finds the GitHub host, repository and token for a checkout."""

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
    """Make a client from GITHUB_REPOSITORY and GITHUB_API_URL, or else from the remote's URL."""
    found = next(filter(None, map(_REMOTE.fullmatch, remote_urls(repo.git, remote))), None)
    repository = os.environ.get("GITHUB_REPOSITORY") or (found["repository"] if found else "")
    if not repository:
        raise GitteamError(
            f"The remote `{remote}` does not name a GitHub repository.",
            "Add it with `git remote add`, or set GITHUB_REPOSITORY to owner/name.",
        )
    host = found["host"] if found else _PUBLIC_HOST
    api_url = os.environ.get("GITHUB_API_URL", "").rstrip("/")
    # A remote can be any host, and must not be handed the token for github.com.
    variables = ["GITHUB_TOKEN", "GH_TOKEN"] if api_url or host == _PUBLIC_HOST else []
    if host != _PUBLIC_HOST:
        variables.append("GH_ENTERPRISE_TOKEN")
    token = next(filter(None, map(os.environ.get, variables)), "") or _token_from_gh_cli(host)
    is_hosted = host == _PUBLIC_HOST or host.endswith(".ghe.com")
    default_url = f"https://api.{host}" if is_hosted else f"https://{host}/api/v3"
    return GitHub(api_url or default_url, repository, token.strip())


def _token_from_gh_cli(host: str) -> str:
    command = ["gh", "auth", "token", f"--hostname={host}"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
