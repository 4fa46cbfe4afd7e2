"""The lead's question is answered in the app and through an editor's tools."""

import pytest

from gitteam.api import Team
from gitteam.cli.editor_tools import EditorTools
from gitteam.team.state.run_info import RunInfo
from tests.support.app_driver import open_app


@pytest.fixture
def team(project):
    RunInfo(goal="export").record_question(project.paths, "Commas or tabs?")
    return Team(project.root)


def answers(team):
    return [(mail.text, mail.payload["question"]) for mail in team.mailbox.unread("lead")]


async def test_the_app_shows_the_question_and_takes_the_answer(project, team):
    async with open_app(project) as driver:
        await driver.sees("lead asks", "Commas or tabs?", "answer lead")
        await driver.enter("Tabs.")
        await driver.sees("Answered the lead")
    assert answers(team) == [("Tabs.", "Commas or tabs?")]


async def test_an_editor_passes_the_answer_on_once(team):
    use = EditorTools(team, "editor")._call
    assert "Commas or tabs?" in (await use("TaskList", {})).text
    await use("Answer", {"id": "lead", "text": "Tabs."})
    assert "no open question" in (await use("Answer", {"id": "lead", "text": "No."})).text
    assert answers(team) == [("Tabs.", "Commas or tabs?")]
