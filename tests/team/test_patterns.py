"""Roles, handoffs, sub-leads, notes, hooks, several teams, debates and chats."""

import asyncio
import json

import pytest

from gitteam.api import Role
from gitteam.demo.script import call, holder_of, lead, reviewer, say, ship, teammate
from gitteam.guards.hooks.answers import Answer
from gitteam.guards.hooks.runner import Hooks
from gitteam.workspace.base import WorkspaceLost
from tests.support.script import anyone, using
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


async def test_a_handoff_brings_the_worktree_and_a_summary_to_another_role(project, model):
    team = make_team(project)
    team.roles.add(
        Role(name="poet", description="Rhymes.", prompt="Write in verse.", model="haiku")
    )
    add_task(team, "a")
    model.on(
        coder_of("a"),
        write("prose") + call("Handoff", role="poet", summary="It needs a rhyme."),
        write("verse") + submit(),
    )
    model.on(reviewer(), ship())

    result = await team.run()

    poet = requests_of(model, teammate())[1]
    assert (poet.turn, "haiku" in poet.body["model"]) == (0, True)
    assert "Write in verse." in poet.system
    assert "It needs a rhyme." in poet.first_message
    assert result.completed[0].owner == "poet-1"
    assert landed_files(project) == {"prose", "verse"}


async def test_a_sub_lead_splits_its_task_and_sums_up_its_children(project, model):
    team = make_team(project, max_depth=1, teammates=1)
    add_task(team, "big", role="lead")
    add_easy_task(team, model, "next", after=["big"])
    model.on(
        lead("body-of-big."),
        call("TaskCreate", id="deep", title="Deeper", body="x", role="lead")
        + call("TaskCreate", id="part", title="Part", body="body-of-part."),
        say("Split."),
        say("The part is in."),
    )
    model.on(coder_of("part"), write("part") + submit())
    model.on(reviewer(), ship())

    result = await team.run()

    assert result.exit_code == 0
    assert set(team.board.tasks()) == {"big", "next", "part"}
    assert "nested as deep as allowed" in requests_of(model, lead())[1].last_message
    assert "The part is in." in requests_of(model, coder_of("next"))[0].first_message


async def test_a_note_on_the_blackboard_reaches_later_tasks(project, model):
    team = make_team(project)
    add_task(team, "a")
    add_easy_task(team, model, "b", after=["a"])
    note = call("WriteNote", name="dates", text="Dates are UTC.")
    model.on(coder_of("a"), note + write("a") + submit())
    model.on(reviewer(), ship())

    await team.run()

    assert "Dates are UTC." in requests_of(model, coder_of("b"))[0].first_message


async def test_task_hooks_block_and_the_agent_hears_why(project, model):
    hooks = {
        "TaskCreated": [{"command": "grep -q TICKET || { echo Name a ticket. >&2; exit 2; }"}],
        "TaskCompleted": [{"command": "test -e CHANGES || { echo Add CHANGES.; exit 2; }"}],
        "TeammateIdle": [{"command": "test -e TIDY || { echo Tidy up. >&2; exit 2; }"}],
    }
    project.write({".claude/settings.json": json.dumps({"hooks": hooks})})
    team = make_team(project)
    add_task(team, "a")
    model.on(
        coder_of("a"),
        call("TaskCreate", title="More", body="More.") + write("a") + submit(),
        write("CHANGES") + submit(),
        write("TIDY") + submit(),
    )
    model.on(reviewer(), ship())

    assert (await team.run()).exit_code == 0

    _, second, third = requests_of(model, teammate())
    assert "Name a ticket." in second.last_message
    assert "Add CHANGES." in second.last_message
    assert "Tidy up." in third.last_message
    assert "TaskCompleted: test -e CHANGES" in team.paths.events.read_text()


async def test_a_hook_that_always_blocks_parks_the_task(project, model):
    project.write(
        {".gitteam/hooks.json": '{"TaskCompleted": [{"command": "echo Never.; exit 2"}]}'}
    )
    team = make_team(project)
    add_task(team, "a")
    model.on(
        coder_of("a"), lambda r: write("a", str(r.turn)) + submit(f"Try {r.turn}"), repeat=True
    )

    result = await team.run()

    assert "Never." in result.remaining[0].why
    assert (len(model.requests), landed_files(project)) == (5, set())


async def test_two_teams_land_on_one_target_at_once(project, model):
    teams = [make_team(project, name=name) for name in ("red", "blue")]
    for team in teams:
        for number in range(3):
            add_easy_task(team, model, f"{team.paths.team}{number}")

    results = await asyncio.gather(*(team.run() for team in teams))

    assert [result.exit_code for result in results] == [0, 0]
    assert len(landed_files(project)) == 6
    assert "6 landed tasks checked, 0 without" in project.gitteam("verify").stdout


def test_a_debate_reports_what_survived_what_fell_and_who_dissents(project, model):
    position = lambda standing, evidence: call("Position", standing=standing, evidence=evidence)  # noqa: E731
    model.on(holder_of("Hypotheses"), call("Hypotheses", hypotheses=["A race.", "A typo."]))
    model.on(
        holder_of("Position", "A race."),
        call("Bash", command="echo mine > probe")
        + call("SendMessage", to="debater-2", message="Prove it."),
        position("survived", "It fails under load."),
        position("survived", "It still fails under load."),
    )
    model.on(
        holder_of("Position", "A typo."),
        position("survived", "Line 3 says exit."),
        call("Bash", command="ls"),
        position("survived", "Mending line 3 cures it."),
    )
    judgements = [
        {"debater": "debater-1", "standing": "refuted", "evidence": "One thread fails too."}
    ]
    model.on(
        holder_of("Ruling"), call("Ruling", conclusion="It is the typo.", judgements=judgements)
    )

    report = project.gitteam("debate", "why does it exit?", "-n", "2", "--rounds", "2").stdout

    last = requests_of(model, holder_of("Position", "A typo."))[-1]
    assert "Prove it." in last.text
    assert "It fails under load." in last.text
    assert "probe" not in last.last_message
    assert "## Survived\n\n- A typo.\n  Evidence: Mending line 3 cures it." in report
    assert "## Refuted\n\n- A race.\n  Evidence: One thread fails too." in report
    assert "## Dissent\n\n- debater-1" in report
    assert project.git("status", "--porcelain") == ""
    assert {task["status"] for task in project.json("task", "list", "--team", "debate")} == {
        "completed"
    }


async def test_a_debate_ends_with_its_budget(project, model):
    model.on(holder_of("Hypotheses"), call("Hypotheses", hypotheses=["One.", "Two."]))
    costly = using(call("Position", standing="survived", evidence="Much."), output_tokens=100_000)
    model.on(holder_of("Position"), costly, repeat=True)

    debate = await make_team(project, budget_usd=0.5).debate("why?", agents=2, rounds=5)

    assert debate.conclusion is None
    assert len(model.requests) <= 3


def test_a_chat_puts_the_roles_and_the_person_on_one_thread(project, model):
    model.on(anyone("You are plan-1"), say("Stream it."), say("Then buffer."))
    model.on(anyone("You are tester-1"), say("Hard to test."), say("Agreed."))

    said = project.gitteam("chat", "Stream?", "--roles", "plan,tester", stdin="Files are tiny.\n")

    assert said.stdout.split("\n\n")[:4] == [
        *("plan-1: Stream it.", "tester-1: Hard to test."),
        *("plan-1: Then buffer.", "tester-1: Agreed."),
    ]
    assert "Stream it." in model.requests[1].first_message
    assert "Hard to test." in model.requests[2].last_message
    assert "Files are tiny." in model.requests[2].last_message


def test_in_a_chat_the_addressed_speak_and_the_others_may_pass(project, model):
    model.on(anyone("You are plan-1"), call("Pass"), say("Ask @tester-1."), say("@tester again."))
    model.on(anyone("You are coder-1"), call("Pass"))
    model.on(anyone("You are tester-1"), say("Hm."), say("@plan, why?"), say("@plan, but why?"))

    said = project.gitteam("chat", "Stream?", stdin="Tester: can a@coder test it?\n")

    assert said.stdout.strip().split("\n\n") == [
        *("tester-1: Hm.", "tester-1: @plan, why?", "plan-1: Ask @tester-1."),
        *("tester-1: @plan, but why?", "plan-1: @tester again."),
    ]
    assert len(requests_of(model, anyone("You are coder-1"))) == 1


@pytest.mark.parametrize(("stray", "lands"), [("tests/other", True), ("src/stray", False)])
async def test_a_roles_scope_holds_at_the_gate_and_does_not_bind_its_partner(
    project, model, stray, lands
):
    team = make_team(project)
    team.roles.add(Role(name="prover", description="Tests.", prompt="Test.", scope=("tests/",)))
    add_task(team, "tests", role="prover")
    add_task(team, "code", land_with="tests")
    model.on(coder_of("tests"), call("Bash", command=f"mkdir src tests; touch {stray}") + submit())
    model.on(coder_of("code"), write("src/[id].py") + submit())
    model.on(reviewer(), ship())

    result = await team.run()

    assert landed_files(project) == ({stray, "src/[id].py"} if lands else set())
    assert lands or "src/stray." in result.remaining[1].why


async def test_a_chat_leaves_a_waiting_goal_and_its_mail_to_the_next_run(project, model):
    team = make_team(project)
    model.on(lead(), call("TaskCreate", id="a", title="A", body="body-of-a."), say("Planned."))
    await team.run("a goal", plan_only=True)
    team.steering.say("coder-1", "Use tabs.")
    model.on(anyone("It is your turn"), say("Hello."), say("Goodbye."))

    await team.chat("Anything?", ["coder", "coder"], person=None, rounds=1)

    assert "Use tabs." not in model.requests[-2].text
    model.on(coder_of("a"), write("a") + submit())
    model.on(reviewer(), ship())
    model.on(lead("a goal"), say("Met."))
    assert (await team.run()).lead_says == "Met."
    (work,) = requests_of(model, coder_of("a"))
    assert "Use tabs." in work.text
    assert "Goodbye." not in work.text


async def test_the_leads_hooks_get_another_workspace_when_theirs_is_lost(
    project, model, monkeypatch
):
    hook = {"matcher": "TaskList", "hooks": [{"type": "command", "command": "true"}]}
    project.commit({".claude/settings.json": json.dumps({"hooks": {"PreToolUse": [hook]}})})
    team, used = make_team(project), []

    async def lose_the_first(hooks, matching, workspace, *_):
        used.append(workspace)
        if len(used) == 1:
            team.steering.say("lead", "Try again.")
        if workspace is used[0]:
            raise WorkspaceLost("Its node is gone.")
        return Answer()

    monkeypatch.setattr(Hooks, "run", lose_the_first)
    team.steering.say("lead", "What is on the board?")
    model.on(lead(), call("TaskList"), say("Nothing."))

    assert (await team.run()).lead_says == "Nothing."
