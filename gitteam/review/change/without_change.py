"""Makes the commit in which a change's tests run without the rest of the change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.git.diffs import changed_files
from gitteam.git.earlier_files import tree_keeping_only
from gitteam.git.objects import commit_tree
from gitteam.git.repo import Repo
from gitteam.review.base import ReviewRequest
from gitteam.review.change.weakened_checks import EXPECTED_OUTPUT, TEST_FILE
from gitteam.text import one_line

_TEST_SUPPORT = re.compile(
    r"(^|/)(conftest\.py|(jest|vitest)\.setup\.\w+)$|\.(bats|feature|ambr|(cy|e2e|e2e-spec)\.\w+)$"
    r"|(^|/)(_*(fixtures?|mocks)_*|cassettes|cypress|goldens?|test[_-]?\w*(data|utils?|helpers?))/"
    r"|(^|/)([^/]*(Tests?|Specs|[._-]tests?)|testFixtures)/"
)
_MOST_LISTED = 40
_INSIDE_SOURCE = (
    "A test that the change put inside a source file is not here: add it with a command to try it."
)


@dataclass(frozen=True)
class WithoutChange:
    commit: str
    description: str
    """Tells the reviewer which of the change's files the commit has."""


def is_test_file(path: str) -> bool:
    """Tell by its name whether a file is a test, or a fixture, helper or snapshot of one."""
    return any(pattern.search(path) for pattern in (TEST_FILE, EXPECTED_OUTPUT, _TEST_SUPPORT))


def without_change(repo: Repo, request: ReviewRequest) -> WithoutChange:
    """Apply to the base only what the change does to test files. No ref moves. This blocks."""
    changed = changed_files(repo.git, request.base, request.head)
    tests = {file.path: file.status for file in changed if is_test_file(file.path)}
    if not tests:
        nothing = "This is the base alone: the change has no test file to carry over."
        return WithoutChange(request.base, f"{nothing} {_INSIDE_SOURCE}")
    tree = tree_keeping_only(repo.git, request.base, request.head, tests)
    commit = commit_tree(repo.git, tree, "Apply only the change's test files", request.base)
    names = [f"{path} (deleted)" if status == "D" else path for path, status in tests.items()]
    carried = f"This is the base plus these test files of the change: {_listed(names)}."
    if others := [file.path for file in changed if file.path not in tests]:
        rest = f"Not carried over: {_listed(others)}. {_INSIDE_SOURCE}"
    else:
        rest = "That is the whole change, so this checkout is the same as Bash's."
    return WithoutChange(commit, f"{carried} {rest}")


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(one_line(name, 200) for name in names[:_MOST_LISTED])
    more = len(names) - _MOST_LISTED
    return f"{listed} and {more} more" if more > 0 else listed
