"""Each file of a team's state, damaged in each way, is rebuilt or is found and repaired."""

import shutil
from contextlib import suppress

import pytest

from gitteam.board.board import Board
from gitteam.demo.script import call, lead, say
from gitteam.errors import Damaged
from gitteam.events import Notice, events_of_type, read_events
from gitteam.mailbox.mailbox import Mailbox
from gitteam.model.ledger import missing_entries, read_entries
from gitteam.team.state.run_info import last_run
from gitteam.team.user.damage.search import check_for_damage, repair_damage
from gitteam.ui.team_status import StatusReader
from tests.support.damage import DAMAGE, damage, every_way
from tests.support.team import add_easy_task, add_task, coder_of, make_team, requests_of


def facts(paths):
    """What no damage to one file may change."""
    mail = [message.text for message in Mailbox(paths).messages("user")]
    approved = [task.approved for task in Board(paths).tasks().values() if not task.finished]
    return mail, approved, last_run(paths).id, len(read_entries(paths.ledger))


@pytest.fixture
async def paths(project, model):
    team = make_team(project, sandbox="none")
    add_easy_task(team, model, "a")
    await team.run()
    add_task(team, "b")
    team.mailbox.send("lead", "user", "Hello.")
    return project.paths


@pytest.mark.slow
async def test_every_file_in_every_way(paths, tmp_path):
    state, before, found = paths.state.parent, facts(paths), set()
    shutil.copytree(state, tmp_path / "whole")
    for file in [file for file in state.rglob("*") if file.is_file()]:
        for way in DAMAGE:
            damage(file, way)
            with suppress(Damaged):
                StatusReader(paths).read()
            try:
                check_for_damage(paths)
            except Damaged:
                found.add(file.parent.name if file.parent != paths.state else file.name)
                assert all(each.ok for each in repair_damage(paths)[0]), (file, way)
                check_for_damage(paths)
            assert facts(paths) == before, (file, way)
            shutil.rmtree(state)
            shutil.copytree(tmp_path / "whole", state)
    assert found == {
        *(".shared", "green", "new", "transcripts", "verdicts", "events.jsonl", "spend.jsonl")
    }


async def test_a_resumed_run_gets_no_new_budget_from_damaged_files(project, paths):
    run = last_run(paths)
    spent = sum(entry["cost_usd"] for entry in read_entries(paths.ledger))
    run.finished = False
    run.record_budget(paths, spent / 2)
    damage(paths.ledger, "NULs")
    damage(paths.state / "run.json", "deleted")

    result = await make_team(project, sandbox="none").run()

    assert result.cost_usd == pytest.approx(spent) and "budget" in result.reason
    assert any("restored" in getattr(event, "text", "") for event in read_events(paths.events)[0])


async def test_a_ledger_that_lacks_only_its_last_line_end_counts_each_call_once(project, paths):
    entries = read_entries(paths.ledger)
    paths.ledger.write_bytes(paths.ledger.read_bytes().rstrip())

    assert missing_entries(paths, last_run(paths).id) == []
    repair_damage(paths)
    assert read_entries(paths.ledger) == entries


@every_way
def test_a_damaged_message_is_named_and_restored(project, way):
    mailbox = Mailbox(project.paths, ["lead"])
    mailbox.send("user", "lead", "Use tabs.", task_id="a")
    (file,) = project.paths.mail.glob("lead/new/*.json")
    damage(file, way)

    assert mailbox.unread("lead") == []
    assert way == "deleted" or str(file) in mailbox.problems[0]
    repair_damage(project.paths)
    assert [(each.text, each.task_id) for each in mailbox.unread("lead")] == [("Use tabs.", "a")]


async def test_a_run_restores_deleted_mail_that_may_be_unread(project, model, paths):
    team = make_team(project, sandbox="none")
    team.mailbox.send("user", "coder-1", "Use tabs.", task_id="b")
    shutil.rmtree(paths.mail)
    model.on(coder_of("b"), call("GiveUp", reason="Not now."))
    model.on(lead(), say("Noted."), repeat=True)

    await team.run()

    assert "Use tabs." in requests_of(model, coder_of("b"))[0].text
    assert any("had lost 1 message," in each.text for each in events_of_type(paths.events, Notice))
