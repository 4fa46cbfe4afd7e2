"""Writes the message of a landed commit."""

import re

from gitteam.gate.base import Submission
from gitteam.git.history import FINAL_TRAILERS, TASK_TRAILER
from gitteam.text import printable

# git looks for trailers above a `---` or scissors line, so those would hide the real ones.
_RESERVED_LINE = re.compile(r"(gitteam-[\w-]+[ \t]*:|---(\s|$)|\S+ -+ >8 -+)", re.I)
_SIGN_OFF_LINE = re.compile(r"([\w-]+-by|skip-checks)[ \t]*:", re.I)
_CLOSING_REFERENCE = re.compile(
    r"\b((?:clos|fix|resolv|implement)(?:e|s|es|ed|ing)?\b[:\s]*(?:issues?\s+)?)"
    r"((?:[\w./-]{0,200}#|GH-|https?://\S{1,400}/(?:issues|pull)/)\d+)",
    re.I,
)
_SKIP_CI = re.compile(r"\[(skip[ -](?:ci|actions)|(?:ci|actions)[ -]skip|no ci)\]", re.I)


def sanitize(text: str) -> str:
    """Stop a model's text from signing off for a person, closing an issue or skipping hosted CI."""
    text = _drop_lines(_SIGN_OFF_LINE, _drop_lines(_RESERVED_LINE, text))
    return _SKIP_CI.sub(r"(\1)", _CLOSING_REFERENCE.sub(r"\1(\2)", text))


def commit_message(submission: Submission) -> str:
    text = submission.message
    text = _drop_lines(_RESERVED_LINE, text) if submission.verbatim else sanitize(text)
    text = text or sanitize(submission.title) or f"Complete {submission.task_id}"
    trailers = []
    if submission.verbatim and (found := FINAL_TRAILERS.search(text)):
        text, trailers = text[: found.start()], found[0].lstrip("\n").split("\n")
    if submission.partner:
        trailers.append(f"{TASK_TRAILER}: {submission.partner[0]}")
    trailers.append(f"{TASK_TRAILER}: {submission.task_id}")
    closes = "\n".join(f"Closes #{issue}" for issue in submission.closes)
    return "\n\n".join(filter(None, (text, closes, "\n".join(trailers)))) + "\n"


def _drop_lines(unwanted: re.Pattern[str], text: str) -> str:
    lines = (line.rstrip() for line in printable(text).splitlines())
    kept = "\n".join(line for line in lines if not unwanted.match(line.lstrip()))
    return re.sub(r"\n{3,}", "\n\n", kept).strip()
