"""Tells who may write to the repository."""

from urllib.parse import quote

from gitteam.github.client import GitHub, GitHubError


def has_write_access(github: GitHub, login: str) -> bool:
    """Ask GitHub. A comment's `author_association` would not do: a member may only read."""
    if login.endswith("[bot]"):  # It may be repeating a model's or a stranger's words.
        return False
    try:
        answer = github.get(f"collaborators/{quote(login, safe='')}/permission")
    except GitHubError as error:
        if error.is_refusal:  # The token may not ask, or it is no account.
            return False
        raise
    return answer["permission"] in ("admin", "write")
