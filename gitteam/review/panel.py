"""One review from several: lenses side by side, or the parts of a large diff."""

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
_SAME_WORDS = 0.6


def panel_roles(roles: Roles, lenses: Sequence[str]) -> list[Role]:
    """A lens names a role, or abbreviates one: `security` is `security-reviewer`."""
    known = {role.name.lower(): role for role in roles.all()}
    known = {name.removesuffix(f"-{REVIEWER}"): role for name, role in known.items()} | known
    panel = {}
    for lens in lenses or (REVIEWER,):
        if not (role := known.get(lens.lower())):
            raise GitteamError(
                f"There is no lens or role named `{lens}`.",
                f"{did_you_mean(lens, known)}`gitteam agents` lists the roles.",
            )
        panel[role.name] = role
    return list(panel.values())


def combine(reviews: dict[str, Review]) -> Review:
    """The worst verdict wins, and one review without a verdict leaves the whole without."""
    if len(reviews) == 1:
        return next(iter(reviews.values()))
    verdicts = [review.verdict for review in reviews.values() if review.verdict]
    failed = {name: review for name, review in reviews.items() if not review.verdict}
    return Review(
        verdict=None if failed else max(verdicts, key=VERDICTS.index),
        summary="\n".join(f"{name}: {each.summary}" for name, each in (failed or reviews).items()),
        findings=_merged([finding for each in reviews.values() for finding in each.findings]),
        skipped=tuple(dict.fromkeys(file for each in reviews.values() for file in each.skipped)),
        cost_usd=sum(review.cost_usd for review in reviews.values()),
    )


def pair_up(earlier: Sequence[Finding], later: Sequence[Finding]) -> dict[Finding, Finding]:
    """Each earlier finding that was raised again, with its later form. Lines move; quotes less."""
    pairs: dict[Finding, Finding] = {}
    for tests in ((_quoted_alike, _worded_alike), (_quoted_alike,), (_worded_alike,)):
        for old, new in product(earlier, later):
            same = old.file == new.file and all(test(old, new) for test in tests)
            if same and old not in pairs and new not in pairs.values():
                pairs[old] = new
    return pairs


def _quoted_alike(one: Finding, other: Finding) -> bool:
    shorter, longer = sorted(("".join(each.quote.split()) for each in (one, other)), key=len)
    return bool(shorter) and shorter in longer


def _worded_alike(one: Finding, other: Finding) -> bool:
    words = (one.problem.lower().split(), other.problem.lower().split())
    return SequenceMatcher(None, *words).ratio() >= _SAME_WORDS


def _merged(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    kept: list[Finding] = []
    for finding in worst_first(findings):
        twin = next((index for index, other in enumerate(kept) if _repeats(finding, other)), None)
        if twin is None:
            kept.append(finding)
        else:
            kept[twin] = _joined(kept[twin], finding)
    return tuple(kept)


def _repeats(one: Finding, other: Finding) -> bool:
    if (one.file, one.removed) != (other.file, other.removed):
        return False
    overlap = one.line <= other.end_line and other.line <= one.end_line
    different_readers = not set(one.reviewers) & set(other.reviewers)
    return overlap and (_worded_alike(one, other) or (different_readers and bool(one.quote)))


def _joined(worse: Finding, other: Finding) -> Finding:
    """Two lenses can see different faults in one line, so different words are both kept."""
    joined = replace(worse, reviewers=tuple(dict.fromkeys(worse.reviewers + other.reviewers)))
    if _worded_alike(worse, other):
        return joined
    return replace(
        joined,
        problem=f"{worse.problem}\nAlso: {other.problem}",
        fix=worse.fix if other.fix in worse.fix else f"{worse.fix}\nAlso: {other.fix}",
    )
