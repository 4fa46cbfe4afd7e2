"""Picks the roles that review a change, and combines their reviews into one."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import product

from gitteam.errors import GitteamError
from gitteam.review.base import VERDICTS, Finding, Review
from gitteam.review.verdict import worst_first
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.text import did_you_mean

REVIEWER = "reviewer"
_MIN_SIMILARITY = 0.6
_MOST_WORDS_COMPARED = 200


def panel_roles(roles: Roles, lenses: Sequence[str], extra: Sequence[str] = ()) -> list[Role]:
    """Return the role that each lens names. `security` is short for `security-reviewer`.

    The `extra` lenses of one task join the panel, and never replace a member of it.
    """
    known = {role.name.lower(): role for role in roles.all()}
    known = {name.removesuffix(f"-{REVIEWER}"): role for name, role in known.items()} | known
    panel = {}
    for lens in [*(lenses or (REVIEWER,)), *extra]:
        if not (role := known.get(lens.lower())):
            raise GitteamError(
                f"There is no lens or role named `{lens}`.",
                f"{did_you_mean(lens, known)}`gitteam agents` lists the roles.",
            )
        panel[role.name] = role
    return list(panel.values())


def extra_lenses(roles: Roles) -> list[str]:
    """Name the lenses that a lead may add to a task: the roles called `NAME-reviewer`."""
    names = (role.name.lower() for role in roles.all())
    return [name.removesuffix(f"-{REVIEWER}") for name in names if name.endswith(f"-{REVIEWER}")]


def checked_lenses(roles: Roles, lenses: Sequence[str]) -> tuple[str, ...]:
    """Return a lead's choice of lenses by their short names, or raise if one is not offered."""
    offered = extra_lenses(roles)
    names = dict.fromkeys(lens.lower().removesuffix(f"-{REVIEWER}") for lens in lenses)
    if unknown := names.keys() - {REVIEWER, *offered}:
        raise GitteamError(f"There is no lens `{min(unknown)}`.", f"Lenses: {', '.join(offered)}.")
    return tuple(names)


def combine(reviews: dict[str, Review]) -> Review:
    """Combine reviews into one with the worst of their verdicts, or none if any review has none."""
    if len(reviews) == 1:
        return next(iter(reviews.values()))
    verdicts = [review.verdict for review in reviews.values() if review.verdict]
    failed = {name: review for name, review in reviews.items() if not review.verdict}
    return Review(
        verdict=None if failed else max(verdicts, key=VERDICTS.index),
        summary="\n".join(f"{name}: {each.summary}" for name, each in (failed or reviews).items()),
        findings=_deduplicate([finding for each in reviews.values() for finding in each.findings]),
        skipped=tuple(dict.fromkeys(file for each in reviews.values() for file in each.skipped)),
        cost_usd=sum(review.cost_usd for review in reviews.values()),
        unpriced_tokens=sum(review.unpriced_tokens for review in reviews.values()),
        withdrawn=tuple(finding for each in reviews.values() for finding in each.withdrawn),
        commands=tuple(command for each in reviews.values() for command in each.commands),
    )


def match_findings(earlier: Sequence[Finding], later: Sequence[Finding]) -> dict[Finding, Finding]:
    """Map each earlier finding to the later one that repeats it, even if its line has moved."""
    pairs: dict[Finding, Finding] = {}
    for tests in ((_similar_quote, similar_wording), (_similar_quote,), (similar_wording,)):
        for old, new in product(earlier, later):
            same = old.file == new.file and all(test(old, new) for test in tests)
            if same and old not in pairs and new not in pairs.values():
                pairs[old] = new
    return pairs


def _similar_quote(one: Finding, other: Finding) -> bool:
    shorter, longer = sorted(("".join(each.quote.split()) for each in (one, other)), key=len)
    return bool(shorter) and shorter in longer


def similar_wording(one: Finding, other: Finding) -> bool:
    ours, theirs = (each.problem.lower().split()[:_MOST_WORDS_COMPARED] for each in (one, other))
    return SequenceMatcher(None, ours, theirs).ratio() >= _MIN_SIMILARITY


def _deduplicate(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    kept: list[Finding] = []
    for finding in worst_first(findings):
        for index, other in enumerate(kept):
            if _is_duplicate(finding, other):
                kept[index] = _merge_findings(other, finding)
                break
        else:
            kept.append(finding)
    return tuple(kept)


def _is_duplicate(one: Finding, other: Finding) -> bool:
    if (one.file, one.removed) != (other.file, other.removed):
        return False
    overlap = one.line <= other.end_line and other.line <= one.end_line
    different_roles = not set(one.reviewers) & set(other.reviewers)
    return overlap and (similar_wording(one, other) or (different_roles and bool(one.quote)))


def _merge_findings(worse: Finding, other: Finding) -> Finding:
    """Keep both texts if they differ, since two lenses can see different problems in one line."""
    merged = replace(worse, reviewers=tuple(dict.fromkeys(worse.reviewers + other.reviewers)))
    if similar_wording(worse, other):
        return merged
    return replace(
        merged,
        problem=f"{worse.problem}\nAlso: {other.problem}",
        fix=worse.fix if other.fix in worse.fix else f"{worse.fix}\nAlso: {other.fix}",
    )
