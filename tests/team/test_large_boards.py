"""What a run prints and logs follows what happened, and not the size of the board."""

import pytest

from gitteam import events as ev
from gitteam.board.task import Task
from gitteam.cli.notify.occasions import Occasions
from gitteam.cli.run_summary import result_json, result_text
from gitteam.demo.script import call, lead, say
from gitteam.ui.view_cache import load_view
from tests.support.team import add_task, coder_of, make_team


@pytest.mark.slow
async def test_tasks_that_did_not_move_are_counted(project, model):
    team = make_team(project)
    add_task(team, "held")
    team.board.apply("held", "claim", by="ada", owner="ada", claimed_by="person")
    team.board.add(*(Task(id=f"w{n}", title="Wait", after=("held",)) for n in range(300)))
    add_task(team, "last")
    model.on(coder_of("last"), call("GiveUp", reason="It cannot be done."))
    model.on(lead(), say("Noted."), repeat=True)

    result = await team.run()

    text = result_text(result)
    assert len(text.splitlines()) < 40
    assert "ada has it" in text and "It cannot be done." in text
    assert "Unchanged by this run: 290 more pending." in text
    assert len(result_json(result)["remaining"]) == 302
    assert len(ev.events_of_type(team.paths.events, ev.TaskChanged)) < 50
    view, _ = load_view(team.paths.events)
    assert len(view.statuses) + view.unlisted.total == 302


def test_a_run_that_stays_is_not_idle_while_counted_tasks_are_open():
    occasions = Occasions(asks_approval=False, stays=True)

    def complete(task_id):
        for status in "in_review", "completed":
            found = occasions.notification_for(
                ev.TaskChanged(task_id=task_id, title="", status=status)
            )
        return found

    occasions.notification_for(ev.TasksCounted(total=1, parked=0))
    assert complete("a") is None
    occasions.notification_for(ev.TasksCounted(total=0, parked=0))
    assert complete("b").kind == "idle"
