"""Gives each finding an id that depends on its file and quote, and not on its line or wording."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count

from gitteam.review.base import Finding


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def with_ids(findings: Sequence[Finding], reserved: Collection[str] = ()) -> tuple[Finding, ...]:
    """Fill in the missing ids. Findings with the same quote are numbered from the file's top."""
    taken = {*reserved, *(finding.id for finding in findings)}
    named = list(findings)
    for index, finding in sorted(enumerate(findings), key=lambda item: item[1].line):
        if not finding.id:
            code = (finding.file, finding.removed, finding.quote.split())
            candidates = (digest(code, number)[:10] for number in count())
            named[index] = replace(finding, id=next(c for c in candidates if c not in taken))
            taken.add(named[index].id)
    return tuple(named)
