"""The lead's lost transcript is named, and the lead is told its goal again."""

import pytest

from gitteam.demo.script import lead, say
from gitteam.errors import Damaged
from gitteam.events import Notice, events_of_type
from gitteam.team.state.run_info import last_run
from gitteam.team.user.damage.search import check_for_damage, repair_damage
from tests.support.damage import damage
from tests.support.team import make_team, requests_of


def warnings_of(project, transcript):
    notices = events_of_type(project.paths.events, Notice)
    return [each.text for each in notices if str(transcript) in each.text]


@pytest.fixture
async def transcript(project, model):
    """That of a lead which has planned, in a run that has not finished."""
    model.on(lead(), say("Noted."), repeat=True)
    await make_team(project, sandbox="none").run("Paint it green.")
    run = last_run(project.paths)
    run.finished = False
    run.record_plan(project.paths)
    (file,) = project.paths.transcripts.glob("lead-*.jsonl")
    assert warnings_of(project, file) == []
    check_for_damage(project.paths)
    return file


@pytest.mark.parametrize("way", ["emptied", "deleted"])
async def test_doctor_and_the_run_name_it(project, model, transcript, way):
    damage(transcript, way)
    with pytest.raises(Damaged, match=f"{transcript} is empty or gone"):
        check_for_damage(project.paths)
    assert all(each.ok for each in repair_damage(project.paths)[0])
    check_for_damage(project.paths)

    team = make_team(project, sandbox="none")
    team.mailbox.send("user", "lead", "How is it going?")
    await team.run()

    assert sum("starts again" in text for text in warnings_of(project, transcript)) == 1
    asked = requests_of(model, lead())[-1].text
    assert "Paint it green." in asked and "How is it going?" in asked


def test_a_second_repair_keeps_what_the_first_set_aside(project):
    file = project.paths.state / "sharing.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    for text in ("first", "second"):
        file.write_text(text)
        repair_damage(project.paths)

    kept = project.paths.state.glob("replaced/**/sharing.json")
    assert sorted(each.read_text() for each in kept) == ["first", "second"]


def test_a_search_that_fails_stops_no_other_repair(project):
    (project.paths.state / "sharing.json").mkdir(parents=True)
    (project.paths.state / "pulls.jsonl").write_text("damaged\n")

    repairs, _ = repair_damage(project.paths)

    assert [each.ok for each in repairs][-1] and "sharing.json" in repairs[0].result
    assert (project.paths.state / "pulls.jsonl").read_text() == ""
