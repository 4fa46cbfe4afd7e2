"""The lead hires, has a teammate shut down, and holds a debate."""

import pytest

from gitteam.demo.script import call, holder_of, lead, reviewer, say, ship
from gitteam.events import Notice, PlanProposed, events_of_type
from tests.support.script import anyone
from tests.support.team import (
    add_task,
    coder_of,
    make_team,
    requests_of,
    submit,
    write,
)


async def test_the_lead_hires_within_the_caps_and_consults_whom_it_hired(project, model):
    team = make_team(project, teammates=2, roles=["coder", "tester"])
    hires = [call("Hire", role=role) for role in ("writer", "tester", "coder", "coder")]
    ask = call("SendMessage", to="tester-1", message="Is it testable?")
    answered = lambda: any(m.text == "It is." for m in team.mailbox.messages("lead"))  # noqa: E731
    model.on(lead(), sum(hires, ask), say("Asked.").once(answered))
    model.on(anyone("Is it testable?"), call("SendMessage", to="lead", message="It is."), say("."))
    model.on(lead(), say("Noted."), repeat=True)

    await team.run("Ask a tester.")

    results = requests_of(model, lead())[1].text
    assert "You cannot hire `writer`" in results
    assert "Every place is taken (`teammates`), by coder-1, tester-1" in results
    assert "It is." in requests_of(model, lead())[-1].text


async def test_the_lead_has_a_teammate_shut_down_and_fills_its_place(project, model):
    team = make_team(project, teammates=2)
    add_task(team, "a")
    asked = lambda: any(m.kind == "shutdown" for m in team.mailbox.messages("coder-1"))  # noqa: E731
    model.on(
        coder_of("a"),
        call("SendMessage", to="lead", message="I am lost."),
        call("TaskList").once(asked),
        call("Shutdown", agree=True),
        write("a") + submit(),
    )
    model.on(reviewer(), ship())
    go = [call("AskToShutDown", member=f"coder-{n}", reason="Rest.") for n in (1, 2)]
    taken_over = lambda: team.board.get("a").owner == "coder-2"  # noqa: E731
    model.on(lead(), go[0] + go[1], call("Hire", role="tester").once(taken_over), say("Done."))

    result = await team.run()

    assert result.completed[0].owner == "coder-2"
    assert "The lead asks you to shut down. Rest." in requests_of(model, coder_of("a"))[2].text
    assert "Nobody would be left" in requests_of(model, lead())[1].text
    notices = [notice.text for notice in events_of_type(team.paths.events, Notice)]
    assert "The lead hires tester-1; 2 can work at once." in notices


@pytest.mark.parametrize("approved", [True, False])
async def test_a_debates_positions_come_back_to_the_lead(project, model, approved):
    team = make_team(project, teammates=1)
    debate = call("Debate", question="Why?", hypotheses=["A race.", "A typo."])
    model.on(lead(), debate, say("It is the typo."))
    for text, standing in {"A race.": "refuted", "A typo.": "survived"}.items():
        position = call("Position", standing=standing, evidence=f"It {standing}.")
        model.on(holder_of("Position", text), position, position)

    result = await team.run("find the cause", approve=approved)

    debaters = requests_of(model, holder_of("Position"))
    assert {request.offers("Bash") for request in debaters} == {approved}
    assert "It refuted." in debaters[-1].last_message
    assert "A typo.\nStanding: survived" in model.requests[-1].last_message
    assert (result.exit_code, events_of_type(team.paths.events, PlanProposed)) == (0, [])
