"""Formats a review as plain text and as JSON."""

import json
from dataclasses import asdict
from textwrap import dedent, indent
from typing import Any

from gitteam.review.base import Finding, Review, Skipped
from gitteam.storage import check_version
from gitteam.text import cost_text, one_line, plural

VERSION = 1
_FINDING_LISTS = ("findings", "dismissed", "fixed", "withdrawn")


def finding_text(finding: Finding) -> str:
    quote = indent(dedent(finding.quote).strip("\n"), "| ", lambda _: True)
    fix = f"Fix: {finding.fix}" if finding.fix else ""
    details = "\n".join(filter(None, [quote, finding.problem, fix]))
    return f"{finding.severity}: {finding.place}{id_suffix(finding)}\n{indent(details, '  ')}"


def id_suffix(finding: Finding) -> str:
    return f" [{finding.id}]" if finding.id else ""


def closed_findings(review: Review) -> dict[str, tuple[Finding, ...]]:
    """Group the findings that do not count any more, each group under its heading."""
    groups = {
        "Fixed": review.fixed,
        "Withdrawn": review.withdrawn,
        "Dismissed": review.dismissed,
    }
    return {heading: findings for heading, findings in groups.items() if findings}


def feedback_text(review: Review) -> str:
    """Word a review for the author of a change that is sent back."""
    advice = (
        "The approach has to change: patching the findings will not be enough."
        if review.verdict == "REWORK"
        else "Fix each blocker and major finding; minor ones are your choice. If one is wrong, "
        "leave that code as it is and give the evidence in your summary when you submit again."
    )
    findings = map(finding_text, review.findings)
    return "\n\n".join([f"The reviewer says {review.verdict}: {review.summary}", *findings, advice])


def terminal_text(review: Review) -> str:
    blocks = [finding_text(finding) for finding in review.findings]
    for heading, findings in closed_findings(review).items():
        lines = (f"  {f.place}{id_suffix(f)}: {one_line(f.problem)}" for f in findings)
        blocks.append("\n".join([f"{heading}:", *lines]))
    if review.skipped:
        files = (f"  {skipped.file}: {skipped.reason}" for skipped in review.skipped)
        blocks.append("\n".join(["Not reviewed:", *files]))
    if review.empty:
        return "\n\n".join([*blocks, review.summary])
    cost = cost_text(review.cost_usd, review.unpriced_tokens)
    return "\n\n".join([*blocks, review.summary, f"{headline(review)}, {cost}"])


def headline(review: Review) -> str:
    if review.empty:
        return "Nothing to review"
    parts = [plural(len(review.findings), "finding")]
    if review.skipped:
        parts.append(f"{plural(len(review.skipped), 'file')} not reviewed")
    return f"{review.verdict or 'NO VERDICT'}: {', '.join(parts)}"


def to_json(review: Review) -> dict[str, Any]:
    # The round trip through JSON turns tuples into lists.
    return {"version": VERSION, **json.loads(json.dumps(asdict(review)))}


def from_json(data: dict[str, Any]) -> Review:
    values = dict(data)
    check_version(values.pop("version", None), VERSION, "A stored review")
    for name in {"findings", *(data.keys() & _FINDING_LISTS)}:
        values[name] = tuple(
            Finding(**{**each, "reviewers": tuple(each["reviewers"])}) for each in data[name]
        )
    values["skipped"] = tuple(Skipped(**each) for each in data["skipped"])
    values["commands"] = tuple(map(str, data.get("commands", ())))
    return Review(**values)
