"""Finds the GitHub host, repository and token for a checkout."""

import os
import re
import subprocess

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.config import matching_settings
from gitteam.git.remotes import remote_urls
from gitteam.git.repo import Repo
from gitteam.github.client import GitHub
from gitteam.github.forge import GitHubForge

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
    if found and host != _PUBLIC_HOST and "ssh" in (found["scheme"] or "ssh"):
        host = _behind_alias(repo, host)
    api_url = os.environ.get("GITHUB_API_URL", "").rstrip("/")
    # A remote can be any host, and must not be handed the token for github.com.
    variables = ["GITHUB_TOKEN", "GH_TOKEN"] if api_url or host == _PUBLIC_HOST else []
    if host != _PUBLIC_HOST:
        variables.append("GH_ENTERPRISE_TOKEN")
    token = next(filter(None, map(os.environ.get, variables)), "") or _token_from_gh_cli(host)
    is_hosted = host == _PUBLIC_HOST or host.endswith(".ghe.com")
    default_url = f"https://api.{host}" if is_hosted else f"https://{host}/api/v3"
    return GitHub(api_url or default_url, repository, token.strip())


def try_forge(repo: Repo, config: Config) -> str:
    """Make one read, and describe it. Only `land = "pr"` makes it an error to have no forge."""
    is_needed = config.land == "pr"
    try:
        github = connect(repo, config.remote)
    except GitteamError as error:
        if is_needed:
            raise
        return f"not tried. {error.problem}"
    if not (github.token or is_needed):
        return f"not tried. There is no token for {github.api_url}."
    GitHubForge(github).without_waiting().check_token('land = "pr"')
    return f"read the pull requests of {github.repository} at {github.api_url}"


def _behind_alias(repo: Repo, host: str) -> str:
    """Ask git's own ssh command which host it would connect to. It makes no connection."""
    configured = matching_settings(repo.git, r"^core\.sshcommand$").get("core.sshcommand")
    ssh = os.environ.get("GIT_SSH_COMMAND") or configured or "ssh"
    settings = "" if host.startswith("-") else _output_of("sh", "-c", f'{ssh} -G "$1"', "-", host)
    # An address or a local tunnel is only a way to SSH, and is not the name of the API's host.
    found = re.search(r"^hostname (?:ssh\.)?([\w.-]+\.[a-z][\w-]*)$", settings, re.MULTILINE)
    return found[1] if found else host


def _token_from_gh_cli(host: str) -> str:
    return _output_of("gh", "auth", "token", f"--hostname={host}")


def _output_of(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
