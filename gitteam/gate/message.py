"""The message of a landed commit."""

import re

from gitteam.gate.base import Submission
from gitteam.text import printable

TASK_TRAILER = "Gitteam-Task"

# git looks for trailers above a `---` or scissors line, so those would hide the real ones.
_RESERVED_LINE = re.compile(r"(gitteam-[\w-]+[ \t]*:|---(\s|$)|\S+ -+ >8 -+)", re.I)
_VOUCHING_LINE = re.compile(r"([\w-]+-by|skip-checks)[ \t]*:", re.I)
_CLOSING_REFERENCE = re.compile(
    r"\b((?:clos|fix|resolv|implement)(?:e|s|es|ed|ing)?\b[:\s]*(?:issues?\s+)?)"
    r"((?:[\w./-]*#|GH-|https?://\S+/(?:issues|pull)/)\d+)",
    re.I,
)
_SKIP_CI = re.compile(r"\[(skip[ -](?:ci|actions)|(?:ci|actions)[ -]skip|no ci)\]", re.I)
_FINAL_TRAILERS = re.compile(r"\n(\n[\w-]+: .*)+\Z")


def defuse(text: str) -> str:
    """A model's words, unable to vouch for a person, close an issue or switch off hosted CI."""
    text = _without(_VOUCHING_LINE, _without(_RESERVED_LINE, text))
    return _SKIP_CI.sub(r"(\1)", _CLOSING_REFERENCE.sub(r"\1(\2)", text))


def commit_message(submission: Submission) -> str:
    own = submission.message
    text = _without(_RESERVED_LINE, own) if submission.verbatim else defuse(own)
    text = text or defuse(submission.title) or f"Complete {submission.task_id}"
    found = _FINAL_TRAILERS.search(text) if submission.verbatim else None
    prose, trailers = (text[: found.start()], found[0].split("\n")[2:]) if found else (text, [])
    tasks = [*(submission.partner or ())[:1], submission.task_id]
    trailers += [f"{TASK_TRAILER}: {task}" for task in tasks]
    closes = "\n".join(f"Closes #{issue}" for issue in submission.closes)
    return "\n\n".join(filter(None, (prose, closes, "\n".join(trailers)))) + "\n"


def _without(unwanted: re.Pattern[str], text: str) -> str:
    lines = (line.rstrip() for line in printable(text).splitlines())
    kept = "\n".join(line for line in lines if not unwanted.match(line.lstrip()))
    return re.sub(r"\n{3,}", "\n\n", kept).strip()
