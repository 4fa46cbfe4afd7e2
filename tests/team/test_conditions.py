"""Tasks that depend on an outcome, and the lenses of one task."""

import pytest

from gitteam.demo.script import call, fix_first, lead, reviewer, say, ship
from gitteam.errors import GitteamError
from gitteam.team.lifecycle import claims, conditions, tasks, turns
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    submit,
    write,
)


async def test_an_outcome_decides_which_tasks_run(project, model):
    team = make_team(project)
    add_task(team, "ask", type="research")
    project.gitteam("task", "add", "Fix it", "--id", "fix", "--only-if", "ASK")
    add_task(team, "docs", after=["fix"])
    add_easy_task(team, model, "note", unless="ask")
    add_easy_task(team, model, "last", after=["fix", "note"])
    model.on(coder_of("ask"), submit("Yes!"), call("Submit", summary="Yes, fine.", outcome="no"))

    result = await team.run()

    assert (result.exit_code, landed_files(project)) == (0, {"note.txt", "last.txt"})
    assert "Yes, fine." in requests_of(model, coder_of("note"))[0].first_message
    shown = project.gitteam("task", "show", "fix").stdout
    assert "fix was to run only if ask answered yes, but it answered no." in shown
    assert team.board.get("docs").reason.startswith("It needs fix, which was cancelled.")
    assert team.steering.retry("fix").conditions == {}


def test_a_condition_is_checked_and_holds_for_every_claim(project):
    team = make_team(project)
    board = team.board
    for name in ("ask", "dropped"):
        add_task(team, name, type="research")
    add_task(team, "a", only_if="ask")
    add_task(team, "b", unless="dropped")
    claims.claim_for_person(board, add_task(team, "begun").id, "ada")
    refusals = {
        "no research task": lambda: add_task(team, "x", only_if="a"),
        "yes and no": lambda: add_task(team, "x", only_if="ask", unless="ASK"),
        "wait for each other": lambda: tasks.edit(board, "ask", {"after": ("a",)}, "user"),
        "too late": lambda: tasks.edit(board, "begun", {"only_if": "ask"}, "user"),
        "waits for ask": lambda: claims.claim_for_person(board, "a", "ada"),
    }
    turns.report(board, claims.claim_for_person(board, "dropped", "ada"), "No.")
    for text, attempt in refusals.items():
        with pytest.raises(GitteamError, match=text):
            attempt()
    tasks.cancel(board, ["ask"], "user")

    conditions.cancel_ruled_out(board)

    assert board.get("a").reason.endswith("but it was cancelled.")
    assert board.get("b").reason.endswith("but it gave no yes or no.")


async def test_a_tasks_lens_joins_the_panel_and_cannot_be_taken_off(project, model):
    team = make_team(project, lenses=["tests"], max_rounds=1)
    create = lambda lens: call("TaskCreate", id="a", title="A", body="body-of-a.", lenses=[lens])  # noqa: E731
    drop = call("TaskUpdate", id="a", lenses=[])
    model.on(lead(), create("coder") + create("security") + drop, say("Noted."), repeat=True)
    model.on(coder_of("a"), write("a") + submit())
    security = team.roles.get("security-reviewer").prompt.strip()
    model.on(lambda request: security in request.system, fix_first("a", "done"), repeat=True)
    model.on(lambda request: reviewer()(request) and security not in request.system, ship())

    result = await team.run("goal")

    assert "There is no lens `coder`" in requests_of(model, lead())[1].text
    assert len(requests_of(model, reviewer())) == 2
    assert (result.exit_code, landed_files(project)) == (1, set())
