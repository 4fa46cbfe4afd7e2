"""The person steps in while a run goes on."""

import asyncio
import threading

import pytest

from gitteam.demo.script import call, lead, reviewer, say, ship, teammate
from gitteam.errors import Refused
from gitteam.events import Notice, PlanProposed, RunPaused, TaskChanged, ToolStarted, read_events
from gitteam.gate.landers.local import LocalLander
from gitteam.team.run import progress, watch
from tests.support.script import using
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    submit,
    until,
    write,
)


@pytest.fixture
async def start():
    runs = []

    def start(team, goal=None, **options):
        runs.append(asyncio.create_task(team.run(goal, **options)))
        return runs[-1]

    yield start
    for run in runs:
        run.cancel()
    await asyncio.gather(*runs, return_exceptions=True)


def seen(team, kind, text=""):
    events = read_events(team.paths.events)[0]
    return [event for event in events if isinstance(event, kind) and text in repr(event)]


async def test_a_question_waits_for_its_answer_while_others_go_on(project, model, start):
    team = make_team(project, teammates=1)
    add_task(team, "a")
    add_easy_task(team, model, "b")
    model.on(coder_of("a"), call("AskHuman", question="Which port?"), write("a") + submit())
    model.on(reviewer(), ship())

    run = start(team, attended=True)
    await until(lambda: seen(team, Notice, "Nothing can move"))
    assert landed_files(project) == {"b.txt"}
    team.steering.answer("a", "8080")

    assert (await run).exit_code == 0
    assert "The person answers: 8080" in requests_of(model, coder_of("a"))[1].last_message


async def test_unattended_a_question_parks_and_the_answer_frees_it(project, model):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), call("AskHuman", question="Which port?"), write("a") + submit())
    model.on(reviewer(), ship())

    (parked,) = (await team.run()).remaining
    assert (parked.task.status, parked.why) == ("parked", "It asks: Which port?")

    team.steering.assign("a", "tester")
    team.steering.answer("a", "8080")
    assert (await team.run()).exit_code == 0
    fresh = requests_of(model, coder_of("a"))[1].first_message
    assert "8080" in fresh
    assert "Which port?" in fresh


async def test_plan_mode_is_read_only_until_the_lead_approves(project, model):
    team = make_team(project)
    add_task(team, "a", plan_first=True)
    model.on(
        coder_of("a"),
        write("early") + call("Bash", command="touch early2") + submit(),
        call("ProposePlan", plan="Drop the table."),
        call("ProposePlan", plan="Add a column."),
        write("a") + submit(),
    )
    model.on(
        lead(),
        call("TaskUpdate", id="a", action="reject_plan", reason="Too risky."),
        say("Rejected."),
        call("TaskUpdate", id="a", action="approve_plan"),
        say("Approved."),
    )
    model.on(reviewer(), ship())

    assert (await team.run()).exit_code == 0
    assert "Too risky." in requests_of(model, coder_of("a"))[2].last_message
    assert landed_files(project) == {"a"}


async def test_a_protected_path_waits_for_the_person(project, model):
    team = make_team(project)
    add_task(team, "a")
    workflow = ".github/workflows/ci.yml"
    model.on(
        coder_of("a"), write(workflow, "one\n") + submit(), write(workflow, "two\n") + submit()
    )
    model.on(reviewer(), ship(), ship())

    assert (await team.run()).remaining[0].way_on == "gitteam approve a"
    team.steering.decide("a", False, "Say two.")
    assert (await team.run()).remaining[0].way_on == "gitteam approve a"
    assert landed_files(project) == set()
    team.steering.decide("a", True)

    assert (await team.run()).exit_code == 0
    assert "Say two." in requests_of(model, coder_of("a"))[1].last_message
    assert project.git("show", f"main:{workflow}") == "two"


async def test_a_paused_run_calls_no_model_until_it_is_resumed(project, model, start):
    team = make_team(project)
    add_task(team, "a")
    pause = lambda _: (team.steering.pause(), write("a").once(lambda: seen(team, RunPaused)))[1]  # noqa: E731
    model.on(coder_of("a"), pause, submit())
    model.on(reviewer(), ship())

    run = start(team)
    await until(lambda: seen(team, ToolStarted))
    await asyncio.sleep(0.5)
    assert len(model.requests) == 1
    team.steering.resume()

    assert (await run).exit_code == 0


async def test_a_stalled_teammate_is_noticed_and_can_be_interrupted(
    project, model, start, monkeypatch
):
    monkeypatch.setattr(progress, "STALL_SECONDS", 0.3)
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), call("Bash", command="sleep 500"), write("a") + submit())
    model.on(reviewer(), ship())

    run = start(team)
    await until(lambda: seen(team, Notice, "in Bash sleep 500"))
    team.steering.interrupt("coder-1", "Do not wait.")

    assert (await run).exit_code == 0
    assert "Do not wait." in requests_of(model, coder_of("a"))[1].last_message


async def test_raising_the_budget_frees_what_it_had_parked(project, model, start):
    team = make_team(project, budget_usd=0.5)
    add_task(team, "a")
    model.on(coder_of("a"), using(write("a"), output_tokens=100_000), submit())
    model.on(reviewer(), ship())

    run = start(team, attended=True)
    await until(lambda: seen(team, Notice, "Nothing can move"))
    team.steering.set_budget(10)

    assert (await run).exit_code == 0


async def test_an_added_teammate_takes_work_that_was_waiting(project, model, start):
    team = make_team(project, teammates=1)
    add_task(team, "a")
    add_easy_task(team, model, "b")
    model.on(coder_of("a"), (write("a") + submit()).once(lambda: team.board.get("b").finished))
    model.on(reviewer(), ship())

    run = start(team)
    await until(lambda: model.requests)
    team.steering.add_teammate()

    assert [task.owner for task in (await run).completed] == ["coder-1", "coder-2"]


async def test_a_reassigned_task_takes_its_work_to_another_role(project, model, start):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("half"), call("Bash", command="sleep 500"), submit())
    model.on(reviewer(), ship())

    run = start(team)
    await until(lambda: seen(team, ToolStarted, "sleep"))
    team.steering.assign("a", "tester")

    assert (await run).completed[0].owner == "tester-1"
    assert requests_of(model, teammate())[2].turn == 0
    assert landed_files(project) == {"half"}


async def test_a_shutdown_may_be_declined_once_and_then_saves_the_work(project, model, start):
    team, asked = make_team(project, teammates=1), threading.Event()
    add_task(team, "a")
    model.on(
        coder_of("a"),
        write("half").once(asked),
        call("Shutdown", agree=False, reason="Nearly done."),
        call("Bash", command="sleep 500"),
    )

    run = start(team)
    await until(lambda: model.requests)
    team.steering.shutdown("coder-1")
    await until(lambda: team.mailbox.messages("coder-1"))
    asked.set()
    await until(lambda: seen(team, Notice, "Nearly done.") and seen(team, ToolStarted, "sleep"))
    team.steering.shutdown("coder-1")
    result = await run

    assert (result.reason, result.remaining[0].task.status) == (
        "Every teammate has shut down.",
        "pending",
    )
    assert landed_files(project, "gitteam/default/task/a") == {"half"}


@pytest.mark.parametrize("how", ["stop", "cancel"])
async def test_stopping_and_cancelling_keep_the_work_on_its_branch(project, model, start, how):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), call("Bash", command="touch untracked; sleep 500"))

    run = start(team)
    await until(lambda: list(team.paths.workspaces.glob("*/tree/untracked")))
    if how == "stop":
        team.steering.stop()
    else:
        team.board.apply("a", "cancel", by="user")

    assert (await run).exit_code == (how == "stop")
    project.git("gc", "-q", "--prune=now")
    assert landed_files(project, "gitteam/default/task/a") == {"untracked"}
    with pytest.raises(Refused, match="not running"):
        team.steering.pause()


async def test_a_whole_job_can_be_a_conversation_with_the_lead(project, model, start):
    team = make_team(project)
    model.on(lead(), call("TaskCreate", id="a", title="A", body="body-of-a."), say("One task."))
    model.on(coder_of("a"), write("a") + submit())
    model.on(reviewer(), ship())
    model.on(lambda request: "Hello there" in request.first_message, say("Hello."))

    start(team, approve=False, attended=True, stay=True)
    await until(team.steering.active_run)
    team.steering.say("coder-2", "Hello there")
    await until(lambda: team.mailbox.messages("user"))
    team.steering.say("lead", "Please add a.")
    await until(lambda: seen(team, PlanProposed))
    assert not requests_of(model, teammate())
    team.steering.decide_plan(True)
    await until(lambda: team.board.get("a").finished)

    assert [message.text for message in team.mailbox.messages("user")] == ["Hello.", "One task."]


def test_plan_only_plans_and_the_next_run_does_the_work(project, model):
    project.configure(ci="true")
    tasks = [("a", []), ("b", []), ("c", ["a"]), ("d", ["b"])]
    creations = [call("TaskCreate", id=n, title=n, body=f"body-of-{n}.", after=a) for n, a in tasks]
    model.on(lead(), sum(creations[1:], creations[0]), say("Two pairs."), say("Met."))

    plan = project.json("plan", "a goal")

    assert [task["id"] for task in plan["tasks"]] == list("abcd")
    assert plan["estimate"]["teammates"] == 2
    assert plan["estimate"]["cost_usd"] > 0
    assert not requests_of(model, teammate())

    for name, _ in tasks:
        model.on(coder_of(name), write(name) + submit())
    model.on(reviewer(), ship(), repeat=True)
    assert project.json("run", "--yes")["lead_says"] == "Met."


async def test_a_run_can_be_stopped_while_it_checks_the_base(project, model, start):
    team = make_team(project, ci="sleep 500")

    run = start(team, "a goal")
    await until(lambda: seen(team, Notice, "Checking"))
    assert team.steering.active_run().starting
    team.steering.stop()

    with pytest.raises(Refused, match="stopped"):
        await run


async def test_a_task_cancelled_in_the_instant_of_its_landing_is_completed(
    project, model, monkeypatch
):
    team, land = make_team(project), LocalLander.land
    add_easy_task(team, model, "a")

    async def cancel_then_land(lander, landing):
        team.board.apply("a", "cancel", by="user")
        await until(lambda: seen(team, TaskChanged, "cancelled"))
        return await land(lander, landing)

    monkeypatch.setattr(LocalLander, "land", cancel_then_land)

    assert [task.id for task in (await team.run()).completed] == ["a"]
    assert landed_files(project) == {"a.txt"}


async def test_a_run_can_be_steered_when_the_system_has_no_file_watch_left(
    project, model, start, monkeypatch
):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watch, "awatch", refuse)
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), call("Bash", command="touch begun; sleep 500"))

    run = start(team)
    await until(lambda: list(team.paths.workspaces.glob("*/tree/begun")))
    team.steering.stop()

    await until(run.done, seconds=30)
    assert run.result().reason == "It was stopped."


async def test_rejecting_a_saved_plan_with_feedback_has_it_revised_not_dropped(project, model):
    team = make_team(project)
    model.on(lead(), call("TaskCreate", id="a", title="A", body="body-of-a."), say("Planned."))
    await team.run("a goal", plan_only=True)

    team.steering.decide_plan(False, "Do nothing.")

    assert team.board.get("a").status == "pending"
    model.on(lead(), call("TaskUpdate", id="a", action="cancel"), say("Dropped."))
    assert (await team.run()).exit_code == 0
    assert "Do nothing." in requests_of(model, lead())[2].last_message
