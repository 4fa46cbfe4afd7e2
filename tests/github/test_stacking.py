"""A dependant's pull request starts on its parent's branch, and moves when that does."""

import pytest

from gitteam.board.graph import can_stack
from gitteam.board.task import Task
from gitteam.demo.script import ship
from tests.support.pull_check_fixtures import person
from tests.support.pull_fixtures import head_of, merge
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    make_team,
    reviewer_of,
    submit,
    write,
)


@pytest.fixture
async def team(project, protected, model):
    """Pull request 2 changes the file that pull request 1 adds."""
    team = make_team(project, land="pr", pr_per_task=True, sandbox="none")
    add_easy_task(team, model, "a")
    add_task(team, "b", after=["a"])
    model.on(coder_of("b"), write("a.txt", "changed by b\n") + submit("Change a"))
    model.on(reviewer_of("b"), ship())
    await team.run()
    assert protected.pulls[2]["base"]["ref"] == protected.pulls[1]["head"]["ref"]
    return team


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "deleted_by"),
    [("squash", "button"), ("rebase", ""), ("squash", "git")],
)
async def test_it_moves_to_the_target_without_a_model_call(team, github, model, method, deleted_by):
    merge(github, 1, method, delete_branch=deleted_by == "button")
    if deleted_by == "git":
        github.bare.git("branch", "-D", github.pulls[1]["head"]["ref"])

    await team.run()
    number = 3 if deleted_by == "git" else 2
    assert github.pulls[number]["base"]["ref"] == "main"
    assert "\n-done\n+changed by b" in github.bare.git("diff", f"main...{head_of(github, number)}")
    merge(github, number)

    assert (await team.run()).exit_code == 0
    assert (team.board.get("b").landing.target, len(model.requests)) == ("main", 4)


@pytest.mark.slow
async def test_merged_before_its_next_test_it_is_said_to_be_on_the_target(team, github):
    merge(github, 1, "merge", delete_branch=True)
    merge(github, 2)
    assert [task.landing.target for task in (await team.run()).completed] == ["main", "main"]


@pytest.mark.slow
async def test_it_takes_in_its_parents_fix(team, github, model):
    github.add_comment(1, "add docs", person(github, "ann"))
    model.on(coder_of("a"), write("docs.txt") + submit("Added"))
    model.on(reviewer_of("a"), ship())

    await team.run()

    assert github.bare.git("rev-parse", f"{head_of(github, 2)}^2") == head_of(github, 1)
    assert github.bare.git("diff", "--name-only", head_of(github, 1), head_of(github, 2)) == "a.txt"


@pytest.mark.slow
async def test_merged_into_its_parent_it_lands_only_with_that(team, github):
    merge(github, 2)
    assert len((await team.run()).remaining) == 2

    merge(github, 1)
    assert (await team.run()).exit_code == 0
    assert (github.bare.git("show", "main:a.txt"), len(github.pulls)) == ("changed by b", 2)


@pytest.mark.parametrize(
    ("after", "expected"), [("a", True), ("ab", True), ("ac", False), ("ad", False), ("ae", True)]
)
def test_one_branch_has_to_hold_all_that_it_needs(after, expected):
    tasks = {name: Task(id=name, title=name, status="in_review", pull="open") for name in "ac"}
    tasks["b"] = Task(id="b", title="b", status="in_review", pull="open", after=("a",))
    tasks["d"] = Task(id="d", title="d", status="in_review")
    tasks["e"] = Task(id="e", title="e", status="completed")
    assert can_stack(Task(id="x", title="x", after=tuple(after)), tasks.get) == expected
