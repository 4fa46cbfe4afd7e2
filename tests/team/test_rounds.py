"""What counts as a round of a task, and where `max_rounds` stops it."""

import itertools

import pytest

from gitteam.api import Landed, Returned
from gitteam.demo.script import call, fix_first, lead, reviewer, say, ship, teammate
from gitteam.events import DecisionNeeded, Submitted
from tests.support.team import add_task, landed_files, make_team, requests_of, submit, write

OBJECTION = fix_first("a", "bad")


@pytest.fixture
def quiet_lead(model):
    model.on(lead(), say("Noted."), repeat=True)


def standing(team, task_id="a"):
    task = team.board.get(task_id)
    return task.status, task.rounds


async def submitted_rounds(team):
    """Run the team, and give the round of each submission."""
    return [event.round async for event in team.stream() if isinstance(event, Submitted)]


def bad_versions():
    numbers = itertools.count()
    return lambda _: write("a", f"bad {next(numbers)}\n") + submit()


def mail_then_ship(team):
    """The person's mail takes the change out of the gate, with no feedback."""

    def reply(_):
        team.steering.say("coder-1", "Are you sure?")
        return ship()

    return reply


def propose(plan):
    return call("ProposePlan", plan=plan)


def decides(action):
    return call("TaskUpdate", id="a", action=action, reason="I say so."), say("Decided.")


async def test_each_submit_counts_and_the_last_round_may_land(project, model):
    team = make_team(project, max_rounds=2)
    add_task(team, "a")
    model.on(teammate(), write("a", "bad\n") + submit(), write("a") + submit())
    model.on(reviewer(), OBJECTION, ship())

    assert await submitted_rounds(team) == [1, 2]
    assert standing(team) == ("completed", 2)


@pytest.mark.parametrize(
    ("again", "rounds"),
    [(submit(), [1, 1]), (write("b") + submit(), [1, 2])],
    ids=["unchanged", "changed"],
)
async def test_without_feedback_only_a_changed_commit_counts(project, model, again, rounds):
    team = make_team(project)
    add_task(team, "a")
    model.on(teammate(), write("a") + submit(), again)
    model.on(reviewer(), mail_then_ship(team), ship(), repeat=True)

    assert await submitted_rounds(team) == rounds
    assert standing(team) == ("completed", rounds[-1])


async def test_after_feedback_an_unchanged_commit_counts(project, model):
    team = make_team(project)
    add_task(team, "a")
    model.on(teammate(), write("a", "bad\n") + submit(), submit("It is meant to be so"))
    model.on(reviewer(), OBJECTION, ship())

    assert await submitted_rounds(team) == [1, 2]
    assert standing(team) == ("completed", 2)


async def test_a_returned_change_parks_at_the_cap_and_retry_resets_the_count(
    project, model, quiet_lead
):
    team = make_team(project, max_rounds=2)
    add_task(team, "a")
    model.on(teammate(), bad_versions(), repeat=True)
    model.on(reviewer(), OBJECTION, OBJECTION, OBJECTION, ship())

    assert await submitted_rounds(team) == [1, 2]
    assert standing(team) == ("parked", 2)

    project.gitteam("task", "retry", "a")

    assert standing(team) == ("pending", 0)
    assert await submitted_rounds(team) == [1, 2]
    assert standing(team) == ("completed", 2)


async def test_the_first_submit_after_a_retry_counts_even_if_unchanged(project, model, quiet_lead):
    team = make_team(project)
    add_task(team, "a")
    model.on(teammate(), write("a") + submit(), submit())
    model.on(reviewer(), *[say("I give no verdict.")] * 3)
    await team.run()
    assert standing(team) == ("parked", 1)

    project.gitteam("task", "retry", "a")
    project.gitteam("send", "coder-1", "Submit it again.", "--task", "a")
    model.on(reviewer(), ship())

    assert await submitted_rounds(team) == [1]
    assert standing(team) == ("completed", 1)


async def test_a_handoff_is_counted_before_the_cap_is_checked(project, model, quiet_lead):
    team = make_team(project, max_rounds=2)
    add_task(team, "a")
    handoffs = (call("Handoff", role=role, summary="Yours.") for role in ("tester", "writer"))
    model.on(teammate(), *handoffs)

    await team.run()

    assert standing(team) == ("parked", 2)
    assert len(requests_of(model, teammate())) == 2
    assert team.board.get("a").role == "writer"
    assert "max_rounds" in team.board.get("a").reason


async def test_a_plan_that_is_approved_at_once_does_not_count(project, model):
    team = make_team(project, max_rounds=1)
    add_task(team, "a", plan_first=True)
    model.on(teammate(), propose("First."), write("a") + submit())
    model.on(lead(), *decides("approve_plan"))
    model.on(reviewer(), ship())

    assert await submitted_rounds(team) == [1]
    assert standing(team) == ("completed", 1)


async def test_a_plan_after_a_rejection_is_checked_against_the_cap_and_then_counted(project, model):
    team = make_team(project, max_rounds=1)
    add_task(team, "a", plan_first=True)
    rounds_seen = []

    def reject_what_waits(_):
        task = team.board.get("a")
        if task.status != "in_progress" or task.decision.granted is not None:
            return say("Noted.")
        rounds_seen.append(task.rounds)
        return call("TaskUpdate", id="a", action="reject_plan", reason="No.")

    model.on(teammate(), propose("First."), propose("Second."), propose("Third."))
    model.on(lead(), reject_what_waits, repeat=True)

    await team.run()

    assert rounds_seen == [0, 1]
    assert standing(team) == ("parked", 1)
    assert team.board.get("a").decision.text == "Third."


async def test_a_question_is_neither_counted_nor_capped(project, model):
    team = make_team(project, max_rounds=1)
    add_task(team, "a")
    model.on(teammate(), write("a") + submit(), call("AskHuman", question="Is it?"), submit())
    model.on(reviewer(), mail_then_ship(team), ship(), repeat=True)
    asked_at = []

    async for event in team.stream(attended=True):
        if isinstance(event, DecisionNeeded):
            asked_at.append(standing(team))
            team.steering.answer("a", "It is.")

    assert asked_at == [("in_progress", 1)]
    assert standing(team) == ("completed", 1)


async def test_a_report_counts_and_cannot_be_sent_back_at_the_cap(project, model):
    team = make_team(project, max_rounds=2)
    add_task(team, "a", type="research")
    model.on(teammate(), submit("Vague."), submit("Still vague."))
    model.on(lead(), *decides("send_back"), *decides("send_back"))
    await team.run()
    assert standing(team) == ("completed", 1)

    for refused in (False, True):
        team.steering.say("lead", "Send the report back.")
        await team.run()

        result = requests_of(model, lead())[-1].turns[-1].blocks[0]
        assert result.get("is_error", False) == refused
        assert standing(team) == ("completed", 2)


async def test_a_sub_leads_summary_counts_and_its_split_does_not(project, model):
    team = make_team(project, max_rounds=1)
    add_task(team, "a", role="lead")
    child = call("TaskCreate", id="part", title="Part", body="Look.", type="research")
    model.on(lead(), child, say("Split."), say("Summed up."))
    model.on(teammate(), submit("Found."))

    await team.run()

    assert standing(team) == ("completed", 1)
    assert standing(team, "part") == ("completed", 1)


async def test_a_persons_submit_is_counted_but_never_capped(project, model):
    team = make_team(project, max_rounds=1)
    add_task(team, "a")
    worktree = team.start_task("a", "user")
    model.on(reviewer(), OBJECTION, OBJECTION, ship())
    seen = []

    for content in ("bad\n", "still bad\n", "good\n"):
        (worktree / "a").write_text(content)
        _, outcome = await team.submit("gitteam/default/task/a")
        seen.append((type(outcome), *standing(team)))

    assert seen == [
        (Returned, "in_progress", 1),
        (Returned, "in_progress", 2),
        (Landed, "completed", 3),
    ]
    assert landed_files(project) == {"a"}
