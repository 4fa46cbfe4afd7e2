"""A review as GitHub Markdown, in which no text of a model or an author is live."""

import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import dedent

from gitteam.review.base import Finding, Review
from gitteam.review.output.text import headline
from gitteam.text import one_line, printable

_LONGEST_TEXT = 4000
_SKIPPED_AT_ONCE = 50
_CODE_SPAN = re.compile(r"((?<![`\\])`[^`]+`(?!`))")
_MARKUP = re.compile(r"[\\`*_\[\]<>&~$]|^[#+=-]")
_LINK_OR_MENTION = re.compile(r"@(?=\w)|#(?=\d)|:(?=//)|www(?=\.)|GH-(?=\d)", re.IGNORECASE)


def prose(text: str) -> str:
    """One paragraph that keeps its code spans, and makes no mention, link, image or HTML."""
    pieces = _CODE_SPAN.split(one_line(text, _LONGEST_TEXT))
    for index in range(0, len(pieces), 2):
        unlinked = _LINK_OR_MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", pieces[index])
        pieces[index] = _MARKUP.sub(r"\\\g<0>", unlinked)
    return "".join(pieces)


def code(text: str) -> str:
    line = one_line(text, 500)
    return f"{_ticks(line, 2)} {line} {_ticks(line, 2)}" if "`" in line else f"`{line}`"


def fenced(text: str, language: str = "") -> str:
    return "\n".join(filter(None, [_ticks(text, 3) + language, text, _ticks(text, 3)]))


def comment_markdown(finding: Finding) -> str:
    """For a comment that is attached to the finding's lines."""
    blocks = [f"**{finding.severity}:** {prose(finding.problem)}", _fix(finding)]
    suggestion = finding.suggestion
    if suggestion is not None and suggestion == printable(suggestion)[:_LONGEST_TEXT]:
        blocks.append(fenced(suggestion, "suggestion"))
    return "\n\n".join(filter(None, blocks))


def review_blocks(review: Review, inline: Sequence[Finding] = ()) -> Iterator[str]:
    """Findings in `inline` have a comment of their own, and get one line here."""
    yield f"## gitteam review: {headline(review)}"
    yield from map(prose, review.summary.splitlines())
    for finding in review.findings:
        yield f"- {finding_line(finding)}" if finding in inline else _in_full(finding)
    for start in range(0, len(review.skipped), _SKIPPED_AT_ONCE):
        files = review.skipped[start : start + _SKIPPED_AT_ONCE]
        heading = [] if start else ["### Not reviewed"]
        yield "\n".join(heading + [f"- {code(each.file)}: {each.reason}" for each in files])


def review_markdown(review: Review) -> str:
    return "\n\n".join(filter(None, [*review_blocks(review), f"Cost: ${review.cost_usd:.2f}"]))


def finding_line(finding: Finding) -> str:
    return f"**{finding.severity}** {code(finding.place)}: {prose(one_line(finding.problem, 300))}"


def within(blocks: Iterable[str], limit: int, rest: str) -> str:
    """Whole blocks only, since a cut inside one would bring its text to life. Counts bytes."""
    kept, room = [], limit - len(rest.encode())
    for block in filter(None, blocks):
        room -= len(block.encode()) + 2
        if room < 0:
            kept.append(rest)
            break
        kept.append(block)
    return "\n\n".join(kept)


def _in_full(finding: Finding) -> str:
    quote = printable(dedent(finding.quote).strip("\n"))[:_LONGEST_TEXT]
    heading = f"### {finding.severity}: {code(finding.place)}"
    blocks = [heading, quote and fenced(quote), prose(finding.problem), _fix(finding)]
    return "\n\n".join(filter(None, blocks))


def _fix(finding: Finding) -> str:
    return finding.fix and f"**Fix:** {prose(finding.fix)}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
