"""SendMessage's payload, its wait for a reply, and idle notices."""

import asyncio
import threading

from gitteam.demo.script import call, lead, reviewer, say, ship
from gitteam.mailbox.message import QUIET
from tests.support.team import add_task, coder_of, make_team, requests_of, submit, until, write


def ask(to, message="Which name?", seconds=80, **fields):
    return call("SendMessage", to=to, message=message, wait_seconds=seconds, **fields)


def team_with(project, model, *tasks, **settings):
    team = make_team(project, **settings)
    for task in tasks:
        add_task(team, task)
    model.on(reviewer(), ship(), repeat=True)
    return team


async def test_a_wait_ends_with_the_reply_its_limit_or_an_absent_recipient(project, model):
    team = team_with(project, model, "a")
    model.on(
        coder_of("a"),
        ask("lead", payload={"names": ["é", "b"]}),
        ask("user", seconds=0.1),
        ask("coder-2"),
        ask("lead", payload={"text": "x" * 64_000}),
        write("a") + submit(),
    )
    model.on(lead(), say("Call it parse."))

    await team.run()

    [asked] = requests_of(model, lead())
    assert '> Payload: {"names": ["é", "b"]}\ncoder-1 is waiting for your reply.' in asked.text
    assert project.json("inbox", "lead")[0]["payload"] == {"names": ["é", "b"]}
    _, replied, timed_out, absent, too_long = requests_of(model, coder_of("a"))
    assert "Call it parse." in replied.last_message and too_long.text.count("Call it parse.") == 1
    assert "No reply came within 0.1 s" in timed_out.last_message
    assert "coder-2 is not at work" in absent.last_message
    assert "the limit is 64,000" in too_long.last_message


async def test_members_who_wait_in_a_circle_are_released(project, model):
    team, all_started = team_with(project, model, "a", "b", "c"), lambda: len(model.requests) >= 3
    for task, to in (("a", "coder-2"), ("b", "coder-3"), ("c", "coder-1")):
        model.on(coder_of(task), ask(to).once(all_started), write(task) + submit())
        model.on(coder_of(task), say(""), repeat=True)

    await team.run()

    endings = [requests_of(model, coder_of(task))[1].last_message for task in "abc"]
    assert any("The wait ended for mail" in each for each in endings)
    assert not any("No reply came" in each for each in endings)


async def test_a_recipient_without_a_free_place_is_not_waited_for(project, model):
    team = team_with(project, model, teammates=1)
    add_task(team, "a", role="writer")
    add_task(team, "b", after=("a",))
    model.on(coder_of("a"), write("a.md") + submit(), say("Too late."))
    model.on(coder_of("b"), ask("writer-1"), write("b") + submit())

    await team.run()

    assert "a place on the team is free" in requests_of(model, coder_of("b"))[1].last_message


async def test_a_reply_to_a_wait_that_was_cut_off_arrives_once(project, model):
    team = team_with(project, model, "a")
    model.on(coder_of("a"), ask("user"), write("a") + submit())
    running = asyncio.create_task(team.run())
    await until(lambda: team.mailbox.messages("user"))
    running.cancel()
    await asyncio.wait([running])
    team.steering.say("coder-1", "Call it parse.")

    await make_team(project).run()

    _, resumed = requests_of(model, coder_of("a"))
    assert resumed.text.count("Call it parse.") == 1
    assert len(team.mailbox.messages("user")) == 1


async def test_a_lost_payload_is_restored_from_the_log_which_masks_its_secrets(project):
    team, token = make_team(project), "ghp_" + "a1B2c3D4e5F6" * 3
    team.mailbox.send("user", "lead", "Here.", payload={"rows": [1, token], token: True})
    [file] = team.paths.mail.glob("lead/new/*.json")
    file.write_text("{")

    project.gitteam("doctor", "--repair", expect=None)

    [restored] = team.mailbox.unread("lead")
    assert restored.payload["rows"][0] == 1 and len(restored.payload) == 2
    assert token not in team.paths.events.read_text()


async def test_the_lead_is_not_told_that_a_working_member_is_idle(project, model):
    team, told = team_with(project, model, "a"), threading.Event()

    def notices_then_question(_):
        for member in ("coder-1", "coder-2", "coder-2"):
            team.mailbox.send(member, "lead", f"{member} is idle.", kind=QUIET)
        return call("SendMessage", to="lead", message="Hello.")

    model.on(coder_of("a"), notices_then_question, (write("a") + submit()).once(told))
    model.on(lead(), lambda _: (told.set(), say("Hello."))[1])

    await team.run()

    [request] = requests_of(model, lead())
    assert "coder-1 is idle" not in request.text and request.text.count("coder-2 is idle") == 1
