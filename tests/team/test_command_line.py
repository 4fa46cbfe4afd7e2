"""Tests `gitteam run` from the command line, and its approval screen."""

import asyncio
import shutil
import sys
import threading
from pathlib import Path

import pytest

from gitteam.api import Team
from gitteam.cli.approval import ApprovalScreen
from gitteam.demo.script import call, lead, reviewer, say, ship
from gitteam.errors import GitteamError
from gitteam.events import Notice, PlanProposed
from tests.support.project import Project
from tests.support.team import coder_of, requests_of, submit, write

SOURCE = Path(__file__).parents[2]

WORDS_FUNCTION = """

def words(text: str) -> int:
    return {}
"""


def copy_of_gitteam(root):
    """Copy gitteam itself, to have a large real project with its own test suite."""
    for folder in ("gitteam", "templates", "tests"):
        shutil.copytree(
            SOURCE / folder, root / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", ".gitignore", "action.yml"):
        shutil.copy(SOURCE / name, root)
    project = Project(root)
    project.git("init", "-q")
    project.git("add", "-A")
    project.git("commit", "-q", "-m", "Start the project")
    return project


def test_a_goal_lands_in_a_real_project_whose_own_tests_catch_a_mistake(tmp_path, model):
    project = copy_of_gitteam(tmp_path / "copy")
    # The other files in tests/core are slow, or need parts that the copy lacks.
    project.configure(
        ci=f"{sys.executable} -m pytest -q -p no:cacheprovider tests/core"
        " --override-ini python_files='test_config.py test_records.py test_words.py'",
        setup="",
        read=[sys.prefix, sys.base_prefix],
    )
    text = (project.root / "gitteam/text.py").read_text()
    test = "from gitteam.text import words\n\n\ndef test_words():\n    assert words('a  b') == 2\n"
    model.on(
        lead("count words"),
        call("Grep", pattern="def plural"),
        call("TaskCreate", id="words", title="Count words", body="body-of-words."),
        say("One small task."),
        say("Words are counted."),
    )
    model.on(
        coder_of("words"),
        write("gitteam/text.py", text + WORDS_FUNCTION.format('len(text.split(" "))'))
        + write("tests/core/test_words.py", test),
        submit("Count words"),
        call("Edit", file_path="gitteam/text.py", old_string='split(" ")', new_string="split()"),
        submit("Count words"),
    )
    model.on(reviewer(), ship(), repeat=True)

    result = project.gitteam(
        "run", "count words", "--yes", env={"PYTHONPATH": str(SOURCE), "PYTHONSAFEPATH": "1"}
    )

    assert "gitteam/text.py" in requests_of(model, lead())[1].last_message
    assert "assert 3 == 2" in requests_of(model, coder_of("words"))[2].last_message
    assert (project.root / "gitteam/text.py").read_text().endswith("len(text.split())\n")
    assert result.stdout.startswith("Landed on main:")
    assert "Words are counted.\nCost: $" in result.stdout
    assert "pytest" in result.stderr
    assert "\x1b" not in result.stderr


async def test_the_plan_is_printed_before_later_progress_while_the_run_continues(
    project, monkeypatch, capsys
):
    team = Team(project.root)
    task = await asyncio.to_thread(team.add_task, "Planned task")
    run_ended = threading.Event()

    def slow_tasks():
        assert run_ended.wait(10)
        return {task.id: task}

    async def run():
        team.events.emit(PlanProposed(task_ids=[task.id], summary=""))
        await asyncio.sleep(0.05)
        team.events.emit(Notice(text="later"))
        run_ended.set()

    monkeypatch.setattr(team.board, "tasks", slow_tasks)
    screen = ApprovalScreen(team)
    with screen.events.listening(lambda event: print(type(event).__name__, file=sys.stderr)):
        await screen.during(run())

    printed = capsys.readouterr().err.split()
    assert printed[:4] + printed[-1:] == ["PlanProposed", task.id, "Planned", "task", "Notice"]
    assert team.paths.events.read_text().count("PlanProposed") == 1


async def test_a_run_does_not_wait_for_a_plan_that_cannot_be_shown(project, monkeypatch):
    team = Team(project.root)

    def broken_tasks():
        raise GitteamError("The board is damaged.")

    async def run():
        team.events.emit(PlanProposed(task_ids=["a"], summary=""))
        await asyncio.Event().wait()

    monkeypatch.setattr(team.board, "tasks", broken_tasks)
    with pytest.raises(GitteamError, match="damaged"):
        await ApprovalScreen(team).during(run())
