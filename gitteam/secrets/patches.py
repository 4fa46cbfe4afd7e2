"""Masks the secrets that a patch adds, line by line, so that `git apply` still takes it."""

import re

from gitteam.secrets.formats import find_by_format
from gitteam.secrets.known import REDACTED, Secrets

_ADDED_LINE = re.compile(r"^\+(.*)", re.MULTILINE)
_SHORTEST_SECRET_LINE = 8


def masked_patch(patch: str, secrets: Secrets) -> str:
    """The other lines are already in the repository, and have to match it."""
    added = "\n".join(_ADDED_LINE.findall(patch))
    hidden = {match.text for match in find_by_format(added)}
    for value, _ in secrets.known:
        lines = [line.strip() for line in value.splitlines()]
        if len(lines) > 1 and value.strip() not in added:
            lines = [line for line in lines if len(line) >= _SHORTEST_SECRET_LINE]
        hidden.update(line for line in lines if line and line in added)
    if hidden:
        pattern = re.compile("|".join(map(re.escape, sorted(hidden, key=len, reverse=True))))
        patch = _ADDED_LINE.sub(lambda line: f"+{pattern.sub(REDACTED, line[1])}", patch)
    header, mark, hunks = patch.partition("\n@@ ")
    return secrets.redact(header) + mark + secrets.redact_known(hunks)


def holds_secret(content: bytes, secrets: Secrets) -> bool:
    text = content.decode(errors="replace")
    return secrets.redact(text) != text or any(value in content for value in secrets.encoded())
