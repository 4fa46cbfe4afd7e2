"""Formats a review as SARIF 2.1.0, for code scanning and editors."""

import os
from typing import Any
from urllib.parse import quote

from gitteam.review.base import Finding, Review

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"blocker": "error", "major": "warning", "minor": "note"}
_RULE = "finding"
"""Code scanning takes a result with another rule for a new alert, and a severity can change."""
_RULE_TEXTS = ("shortDescription", "fullDescription", "help")
"""GitHub's code scanning requires all three of these, and `$schema`."""


def to_sarif(review: Review) -> dict[str, Any]:
    rules = [{"id": _RULE, **{field: {"text": "A finding of the review"} for field in _RULE_TEXTS}}]
    skipped = [
        {"message": {"text": f"Not reviewed: {each.reason}"}, "locations": [_location(each.file)]}
        for each in review.skipped
    ]
    invocation = {
        "executionSuccessful": bool(review.verdict or review.empty),
        "toolExecutionNotifications": skipped,
    }
    properties = {
        "verdict": review.verdict,
        "summary": review.summary,
        "cost_usd": review.cost_usd,
        "unpriced_tokens": review.unpriced_tokens,
    }
    run = {
        "tool": {"driver": {"name": "gitteam", "rules": rules}},
        "invocations": [invocation],
        "results": [_result(finding) for finding in review.findings],
        "properties": properties,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, Any]:
    location = _location(finding.file)
    if finding.line and not finding.removed:
        location["physicalLocation"]["region"] = {
            "startLine": finding.line,
            "endLine": finding.end_line,
            "snippet": {"text": finding.quote},
        }
    return {
        "ruleId": _RULE,
        "level": _LEVELS[finding.severity],
        "message": {"text": finding.problem + (f"\nFix: {finding.fix}" if finding.fix else "")},
        "locations": [location],
        # Code scanning reads no other fingerprint.
        "partialFingerprints": {"primaryLocationLineHash": finding.id},
        "properties": {"severity": finding.severity},
    }


def _location(file: str) -> dict[str, Any]:
    return {"physicalLocation": {"artifactLocation": {"uri": quote(os.fsencode(file))}}}
