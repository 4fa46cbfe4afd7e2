"""How a goal ends, the lead's question, and what the lead starts with."""

import asyncio
import json

import pytest

from gitteam.api import Role
from gitteam.demo.script import call, lead, reviewer, say, ship, teammate
from gitteam.team.members.leading.file_tree import MAX_CHARS, file_tree
from tests.support.script import http_error, using
from tests.support.team import landed_files, make_team, requests_of, submit, until, write


def create(task_id, **fields):
    return call("TaskCreate", id=task_id, title=f"Add {task_id}", body="Do it.", **fields)


@pytest.fixture
def workers(model):
    def work(request):
        name = request.first_message.partition("# Task ")[2].partition(":")[0]
        return write(f"{name}.txt") + submit(f"Add {name}")

    model.on(teammate(), work, repeat=True)
    model.on(reviewer(), ship(), repeat=True)


async def test_giving_up_while_planning_fails_the_run_and_drops_the_plan(project, model):
    team = make_team(project)
    team.roles.add(Role(name="lead", description="Leads.", prompt="Lead.", tools=("Read",)))
    model.on(lead(), create("a") + call("GiveUp", reason="There is no parser."), say("Fine."))

    result = await team.run("speed up the parser")

    assert (result.exit_code, "There is no parser." in result.reason) == (1, True)
    assert team.board.get("a").status == "cancelled"
    assert {"Diff", "Log"} <= set(model.requests[0].tools)
    assert "since_last_review" not in str(model.requests[0].body["tools"])
    assert "Debate" not in model.requests[0].tools
    assert (await team.run("speed up the parser")).exit_code == 0
    assert "There is no parser." in model.requests[1].first_message


async def test_the_lead_reads_what_landed_and_finds_the_goal_unmet(project, model, workers):
    project.commit(
        {".claude/settings.json": json.dumps({"permissions": {"deny": ["Read(*.key)"]}})}
    )
    project.commit({"src/deep/code.py": "", "src/private.key": "hush"})
    read = call("Diff") + call("Log") + call("Show", commit="HEAD^")
    model.on(lead(), create("a"), say("Planned."), read, call("GiveUp", reason="No b."))

    result = await make_team(project).run("a and b")

    first, *_, last = requests_of(model, lead())
    assert "src/deep/: code.py" in first.first_message
    assert "private.key" not in first.first_message
    assert "+++ b/a.txt" in last.last_message
    assert "Gitteam-Task: a" in last.last_message
    assert "hush" not in last.text
    assert (result.exit_code, "No b." in result.reason) == (1, True)


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ([http_error(400, "invalid_request_error", "No such model.")], "No such model."),
        ([call("TaskList"), call("Notes")], "cap of 2 model calls"),
        ([using(call("TaskList"), output_tokens=2_000_000)], "budget"),
    ],
)
async def test_a_check_that_is_cut_short_fails_and_the_next_run_makes_it(
    project, model, workers, check, why
):
    model.on(lead("goal"), create("a"), say("Planned."), *check, say("Met."))

    result = await make_team(project, max_turns=2).run("goal")

    assert (result.exit_code, "not checked" in result.reason) == (1, True)
    assert why in result.reason
    again = await make_team(project, budget_usd=500).run()
    assert (again.exit_code, again.lead_says) == (0, "Met.")


@pytest.mark.slow
async def test_work_after_the_last_allowed_check_is_not_a_success(project, model, workers):
    steps = [step for name in "abcd" for step in (create(name), say("One more."))]
    model.on(lead(), *steps, say("Met."))
    team = make_team(project)

    result = await team.run("goal")

    assert (result.exit_code, "checked 3 times" in result.reason) == (1, True)
    assert (await team.run()).lead_says == "Met."


async def test_the_leads_question_outlasts_the_run_and_all_hear_the_answer(project, model, workers):
    team = make_team(project)
    ask = call("AskHuman", question="Commas or tabs?")
    model.on(lead(), ask, create("a"), say("Planned."), call("AskHuman", question="Is it good?"))
    model.on(lead(), say("Met."))
    running = asyncio.create_task(team.run("export", attended=True))
    await until(team.steering.lead_question)
    running.cancel()
    await asyncio.wait([running])

    assert "lead asks" in project.gitteam("status").stdout
    project.gitteam("answer", "lead", "Semicolons.")
    running = asyncio.create_task(team.run(attended=True))
    await until(lambda: team.steering.lead_question() == "Is it good?")
    team.steering.answer_lead("Yes.")

    assert ((await running).exit_code, landed_files(project)) == (0, {"a.txt"})
    assert len(requests_of(model, lead())) == 5
    for who in (teammate(), reviewer()):
        heard = requests_of(model, who)[0].text
        assert ("Commas or tabs?" in heard, "Semicolons." in heard) == (True, True)


async def test_an_unattended_lead_is_told_that_nobody_is_there(project, model):
    team, ask = make_team(project), call("AskHuman", question="Which?")
    model.on(lead(), ask, ask, say("Nothing is needed."))
    running = asyncio.create_task(team.run("export", attended=True))
    await until(team.steering.lead_question)
    team.steering.stop()
    assert (await running).exit_code == 1

    assert (await team.run()).exit_code == 0

    assert all("Nobody is there" in request.last_message for request in model.requests[1:])
    assert (len(model.requests), team.steering.lead_question()) == (3, "")


async def test_a_new_goal_starts_with_the_earlier_ones(project, model, workers):
    team = make_team(project)
    team.steering.say("lead", "Keep the old names.")
    model.on(lead(), create("a") + create("b"), say("Planned."), say("Met."), say("No need."))
    await team.run("add exports")
    await team.revert("b")

    await team.run("now do the same for imports")

    opening = model.requests[-1].first_message
    assert "Goal: add exports" in opening
    assert f"a (Add a): landed as {team.board.get('a').landing.commit[:10]}" in opening
    assert "b (Add b): UNDONE" in opening
    assert 'The person: "Keep the old names."' in opening


def test_the_tree_of_a_large_repository_is_short_and_starts_at_the_root():
    paths = [f"pkg{n % 100}/part{n % 7}/file{n}.py" for n in range(20_000)]

    tree = file_tree([*paths, "odd\nname/x"])

    assert len(tree) <= MAX_CHARS
    assert tree.startswith("./: odd name/ (1 file), pkg0/ (200 files)")
    assert "and 61 more" in tree.splitlines()[0]
