"""Formats a review as GitHub Markdown. Text from a model or an author is always escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import dedent

from gitteam.review.base import Finding, Review
from gitteam.review.output.text import closed_findings, headline
from gitteam.text import clipped, cost_text, one_line, printable

_MAX_CHARS = 4000
_SKIPPED_PER_BLOCK = 50
_CODE_SPAN = re.compile(r"(?<![`\\])(`++).+?(?<!`)\1(?!`)")
_FENCED = re.compile(
    r"^(?P<before>(?:[^`\n]|`[^`\n]+`)*?)"
    r"(?P<fence>`{3,}+|~{3,}+) *(?P<language>[\w+#.-]*+)[^`\n]*\n"
    r"(?P<code>.*?)(?:^[ \t]*(?P=fence)[`~]*[ \t]*$|(?P=fence)?\Z)",
    re.DOTALL | re.MULTILINE,
)
# GitHub draws a block in these languages, or offers to commit it.
_ACTIVE_LANGUAGES = ("suggestion", "mermaid", "math", "geojson", "topojson", "stl")
_MARKUP = re.compile(r"[\\`*_\[\]<>&~$]|^[#+=-]")
_LINK_OR_MENTION = re.compile(r"@(?=\w)|#(?=\d)|:(?=//)|www(?=\.)|GH-(?=\d)", re.IGNORECASE)


def escape_paragraph(text: str) -> str:
    """Escape `text` as one paragraph that keeps code spans but has no mention, link or HTML."""
    line, pieces, position = one_line(text, _MAX_CHARS), [], 0
    for span in _CODE_SPAN.finditer(line):
        pieces += [_escape(line[position : span.start()]), span[0]]
        position = span.end()
    return "".join([*pieces, _escape(line[position:])])


def escape_text(text: str, label: str = "") -> str:
    """Escape each line as a paragraph, but keep fenced code, and close a fence left open."""
    text = printable(clipped(text, _MAX_CHARS))
    blocks: list[str] = []
    position = 0
    for found in _FENCED.finditer(text):
        blocks += map(escape_paragraph, text[position : found.end("before")].split("\n"))
        is_active = found["language"].lower() in _ACTIVE_LANGUAGES
        code = dedent(found["code"]).rstrip()
        blocks.append(_code_block(code, "" if is_active else found["language"]))
        position = found.end()
    blocks += map(escape_paragraph, text[position:].split("\n"))
    escaped = "\n\n".join(filter(None, blocks))
    gap = "\n\n" if escaped.startswith("```") else " "
    return f"{label}{gap}{escaped}" if label else escaped


def _escape(prose: str) -> str:
    unlinked = _LINK_OR_MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", prose)
    return _MARKUP.sub(r"\\\g<0>", unlinked)


def _code(text: str) -> str:
    line = one_line(text, 500)
    return f"{_backticks(line, 2)} {line} {_backticks(line, 2)}" if "`" in line else f"`{line}`"


def _code_block(text: str, language: str = "") -> str:
    return "\n".join(filter(None, [_backticks(text, 3) + language, text, _backticks(text, 3)]))


def comment_markdown(finding: Finding) -> str:
    label = f"**{finding.severity}**{_id(finding)}:"
    blocks = [escape_text(finding.problem, label), _fix(finding)]
    suggestion = finding.suggestion
    if suggestion is not None and suggestion == printable(suggestion)[:_MAX_CHARS]:
        blocks.append(_code_block(suggestion, "suggestion"))
    return "\n\n".join(filter(None, blocks))


def review_blocks(review: Review, inline: Sequence[Finding] = ()) -> Iterator[str]:
    """Yield the review's blocks. Findings in `inline` have their own comments, and get one line."""
    yield f"## gitteam review: {headline(review)}"
    yield escape_text(review.summary)
    for finding in review.findings:
        yield f"- {finding_line(finding)}" if finding in inline else _finding_section(finding)
    for title, findings in closed_findings(review).items():
        yield f"### {title}"
        yield from (f"- {finding_line(finding)}" for finding in findings)
    for start in range(0, len(review.skipped), _SKIPPED_PER_BLOCK):
        files = review.skipped[start : start + _SKIPPED_PER_BLOCK]
        heading = [] if start else ["### Not reviewed"]
        yield "\n".join(heading + [f"- {_code(each.file)}: {each.reason}" for each in files])


def review_markdown(review: Review) -> str:
    cost = cost_text(review.cost_usd, review.unpriced_tokens)
    return "\n\n".join(filter(None, [*review_blocks(review), f"Cost: {cost}"]))


def finding_line(finding: Finding) -> str:
    problem = escape_paragraph(one_line(finding.problem, 300))
    return f"**{finding.severity}** {_code(finding.place)}{_id(finding)}: {problem}"


def join_up_to(blocks: Iterable[str], limit: int, cut_notice: str) -> str:
    """Join the blocks that fit in `limit` bytes. Cutting inside one could undo its escaping."""
    kept, room = [], limit - len(cut_notice.encode())
    for block in filter(None, blocks):
        room -= len(block.encode()) + 2
        if room < 0:
            kept.append(cut_notice)
            break
        kept.append(block)
    return "\n\n".join(kept)


def _finding_section(finding: Finding) -> str:
    quote = printable(dedent(finding.quote).strip("\n"))[:_MAX_CHARS]
    heading = f"### {finding.severity}: {_code(finding.place)}{_id(finding)}"
    blocks = [
        heading,
        _code_block(quote) if quote else "",
        escape_text(finding.problem),
        _fix(finding),
    ]
    return "\n\n".join(filter(None, blocks))


def _id(finding: Finding) -> str:
    return f" ({_code(finding.id)})" if finding.id else ""


def _fix(finding: Finding) -> str:
    return escape_text(finding.fix, "**Fix:**") if finding.fix else ""


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
