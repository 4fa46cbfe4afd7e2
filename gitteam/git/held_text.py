"""Searches the files of a commit."""

from collections.abc import Iterable

from gitteam.git.command import Git
from gitteam.git.process import attempt, failure


def texts_in_commit(git: Git, commit: str, texts: Iterable[str]) -> set[str]:
    """Return the texts that occur in any file. git can search only for one line of plain text."""
    wanted = [text for text in texts if text and text.isprintable()]
    if not wanted:
        return set()
    # The texts may be secrets, so they stay off the command line, which other users can see.
    options = ("-F", "-f", "-", "--text", "-h", "-o", "--no-line-number", "--no-column")
    lines = "\n".join(wanted).encode()
    result = attempt(git, "grep", "--threads=1", *options, commit, "--", stdin=lines)
    if result.returncode > 1:
        raise failure(result)
    found = result.stdout.decode(errors="replace")
    return {text for text in wanted if text in found}


def matching_lines(git: Git, commit: str, pattern: str, named: Iterable[str]) -> list[str]:
    """Return the lines that match, from the files whose name matches a glob in `named`."""
    options = ("-E", "-h", "--text", "--no-line-number", "--no-column", "--no-color")
    globs = (f":(glob)**/{name}" for name in named)
    result = attempt(git, "grep", *options, "-e", pattern, commit, "--", *globs)
    if result.returncode > 1:
        raise failure(result)
    return [line.decode("utf-8-sig", "replace") for line in result.stdout.splitlines()]
