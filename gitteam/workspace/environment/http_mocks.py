"""Finds out whether a project's tests use a library whose mocks fail behind an HTTP proxy."""

from gitteam.git.command import GitFailed
from gitteam.git.held_text import matching_lines
from gitteam.git.repo import Repo

# These see a plain-HTTP request go to the proxy, and so find no mock for it.
_LIBRARY = r"(^|[^[:alnum:]_-])(nock|msw|pook)([^[:alnum:]_-]|$)"
_MANIFESTS = ("package.json", "pyproject.toml", "requirements*.txt", "requirements/*.txt")


def mocks_plain_http(repo: Repo) -> bool:
    try:
        return bool(matching_lines(repo.git, "HEAD", _LIBRARY, _MANIFESTS))
    except GitFailed:  # There may be no commit yet.
        return False
