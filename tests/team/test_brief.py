"""What the person says about a task reaches everyone who works on it or judges it."""

import pytest

from gitteam.demo.script import call, fix_first, holder_of, lead, reviewer, say, ship
from gitteam.team.lifecycle import claims, tasks
from tests.support.script import http_error
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    write,
)

TOO_LONG = http_error(400, "invalid_request_error", "prompt is too long: 1000001 tokens > 1000000")
KEEP = "Keep the old name."


def after(action, reply):
    """A step in which the person acts while the model is answering."""

    def step(_):
        action()
        return reply

    return step


def create(task_id):
    return call("TaskCreate", id=task_id, title=f"Task {task_id}", body=f"body-of-{task_id}.")


async def test_mail_reaches_each_lens_the_refuter_and_a_fresh_conversation(project, model):
    team = make_team(project, lenses=["reviewer", "security"])
    add_task(team, "a")
    team.steering.say("coder-1", KEEP)
    team.board.write_note("style", "Use tabs.", by="user")
    model.on(coder_of("a"), write("a") + submit("First try"), write("a", "2") + submit("Add a"))
    model.on(reviewer(), fix_first("a", "done", verdict="REWORK"), ship(), repeat=True)

    assert (await team.run()).exit_code == 0

    assert len(requests_of(model, reviewer())) == 4
    assert requests_of(model, holder_of("Objections"))
    for request in model.requests:
        assert request.turn == 0 and "outranks" in request.text
        assert (request.text.count(KEEP), request.text.count("Use tabs.")) == (1, 1)
    assert "describe the whole change" in requests_of(model, coder_of("a"))[-1].text
    assert project.git("log", "-1", "--format=%s") == "Add a"


async def test_mail_that_was_read_before_remarks_were_kept_is_added_to_them(project, model):
    team = make_team(project)
    add_easy_task(team, model, "a")
    team.mailbox.send("user", "coder-1", KEEP, task_id="a")
    team.mailbox.take_unread("coder-1")
    claims.release(team.board, claims.claim_for_person(team.board, "a", "ada"))

    assert (await team.run()).exit_code == 0

    assert [request.text.count(KEEP) for request in model.requests] == [1, 1]


async def test_the_goal_reaches_tasks_that_the_lead_and_teammates_add(project, model):
    team = make_team(project)
    add_easy_task(team, model, "own")
    model.on(lead(), create("a"), say("Planned."), repeat=True)
    model.on(coder_of("a"), create("b") + write("a") + submit())
    model.on(coder_of("b"), write("b") + submit())
    model.on(reviewer(), ship(), repeat=True)

    assert (await team.run(KEEP)).exit_code == 0

    for who in (coder_of, reviewer_of):
        first = {name: requests_of(model, who(name))[0].text for name in ("a", "b", "own")}
        assert KEEP in first["a"] and KEEP in first["b"] and KEEP not in first["own"]
        assert "body-of-a" not in first["b"]


async def test_a_change_of_mind_reaches_later_tasks_and_the_leads_check(project, model):
    team = make_team(project)
    then = [
        call("TaskCreate", id=name, title=name, body=f"body-of-{name}.", after=[earlier])
        for name, earlier in ("ba", "cb")
    ]
    model.on(lead(), create("a") + then[0] + then[1], say("Planned."), say("Done."))
    mail = after(lambda: team.steering.say("coder-1", KEEP), write("a"))
    model.on(coder_of("a"), mail, submit())
    for name in "bc":
        model.on(coder_of(name), write(name) + submit())
    model.on(reviewer(), ship(), repeat=True)

    assert (await team.run("Rename it.")).exit_code == 0

    for who in (coder_of("b"), reviewer_of("b"), coder_of("c"), reviewer_of("c"), lead()):
        assert requests_of(model, who)[-1].text.count(KEEP) == 1
    assert "body-of-a" not in requests_of(model, coder_of("c"))[0].text


async def test_an_answer_and_a_retry_note_outlast_a_handoff(project, model):
    team = make_team(project)
    add_task(team, "a")
    model.on(
        coder_of("a"),
        call("AskHuman", question="Which port?"),
        call("GiveUp", reason="Stuck."),
        call("Handoff", role="tester", summary="Yours."),
        write("a") + submit(),
    )
    model.on(reviewer(), ship())
    model.on(lead(), say("Noted."), repeat=True)
    await team.run()
    team.steering.answer("a", "8080")
    await team.run()
    tasks.retry(team.board, ["a"], "user", KEEP)

    assert (await team.run()).exit_code == 0

    for who in (coder_of("a"), reviewer()):
        first = requests_of(model, who)[-1].first_message
        assert [first.count(text) for text in ("Which port?", "8080", KEEP)] == [1, 1, 1]


@pytest.mark.parametrize("by", ["user", "lead"])
async def test_each_edit_of_a_live_task_is_in_the_next_request(project, model, by):
    team = make_team(project)
    add_task(team, "a")

    def edit(body):
        return after(lambda: tasks.edit(team.board, "a", {"body": body}, by), write("a"))

    model.on(coder_of("a"), edit(KEEP), edit("Rename it."), edit(KEEP), submit())
    model.on(reviewer(), ship())

    assert (await team.run()).exit_code == 0

    _, first, second, third = (each.last_message for each in requests_of(model, coder_of("a")))
    assert KEEP in first and "Rename it." in second and KEEP in third
    (review,) = requests_of(model, reviewer())
    assert KEEP in review.text and "Rename it." not in review.text


@pytest.mark.parametrize("way", ["edit", "note", "lead", "coder-1", "all"])
async def test_a_verdict_from_before_the_persons_word_lands_nothing(project, model, way):
    team = make_team(project, teammates=1)
    add_task(team, "a")
    commands = {"edit": ("task", "edit", "a", "--accept"), "note": ("notes", "write", "names")}
    command = commands.get(way, ("send", way))
    model.on(coder_of("a"), write("a") + submit(), say("It is kept."), repeat=True)
    model.on(lead(), say("Noted."), repeat=True)
    model.on(reviewer(), after(lambda: project.gitteam(*command, KEEP), ship("Old.")), ship("New."))

    assert (await team.run()).exit_code == 0

    assert team.board.get("a").landing.review_summary == "New."
    assert KEEP in requests_of(model, reviewer())[-1].first_message
    assert requests_of(model, coder_of("a"))[-1].text.count(KEEP) <= 1


async def test_a_long_goal_is_whole_after_the_context_is_replaced(project, model):
    spec = "\n".join(f"Rule {number}: {KEEP}" for number in range(3000))
    team = make_team(project)
    model.on(lead(), create("a"), say("Planned."), repeat=True)
    model.on(coder_of("a"), write("a"), TOO_LONG, submit())
    model.on(reviewer(), ship())

    assert (await team.run(spec)).exit_code == 0

    recap = requests_of(model, coder_of("a"))[-1]
    assert "context was replaced" in recap.text
    assert spec in recap.text


async def test_a_teammate_disputes_a_finding_with_the_same_tree_up_to_the_cap(project, model):
    team = make_team(project, max_rounds=3)
    add_task(team, "a")
    model.on(coder_of("a"), write("a") + submit("Add a"), submit("See the spec."), submit("No."))
    model.on(reviewer(), fix_first("a", "done", "It is misspelt."), repeat=True)
    model.on(lead(), say("Noted."), repeat=True)

    (parked,) = (await team.run()).remaining

    assert "It came back 3 times" in parked.why
    _, second, third = (request.text for request in requests_of(model, reviewer()))
    assert second.index("It is misspelt.") < second.index("<author_answer>\nSee the spec.")
    assert "<author_answer>\nNo." in third
    assert "See the spec." in requests_of(model, holder_of("Objections"))[1].text


@pytest.mark.parametrize(("correction", "landed"), [("", "Add a\n\nWhy."), ("Add b", "Add b")])
async def test_the_landed_message_changes_only_when_it_is_corrected(
    project, model, correction, landed
):
    team = make_team(project)
    add_task(team, "a")
    again = call("Submit", summary="Fixed the finding", new_message=correction)
    model.on(coder_of("a"), write("a") + submit("Add a\n\nWhy."), write("a", "2") + again)
    model.on(reviewer(), fix_first("a", "done"), ship())

    assert (await team.run()).exit_code == 0

    assert project.git("log", "-1", "--format=%B").strip() == f"{landed}\n\nGitteam-Task: a"
    assert "`new_message`" in requests_of(model, coder_of("a"))[1].last_message
