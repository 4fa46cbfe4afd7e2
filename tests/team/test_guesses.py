"""Detected commands are tried on the target, and those that fail make way."""

import json

import pytest

from gitteam.api import Team
from gitteam.demo.script import call, lead, say, ship
from gitteam.errors import GitteamError
from gitteam.events import RunStarted, read_events
from gitteam.team.start.commands import settle_commands
from gitteam.team.state.run_info import RunInfo
from tests.support.team import add_task, coder_of, landed_files, reviewer_of, submit, write

TESTS = {"test_a.py": "import os\n\ndef test_a():\n    assert not os.path.exists('broken')\n"}
PYTEST = "python3 -m pytest"


def workflow(*commands):
    steps = [{"run": command} for command in commands]
    return {".github/workflows/ci.yml": json.dumps({"on": "push", "jobs": {"a": {"steps": steps}}})}


def makefile(**recipes):
    return {"Makefile": "".join(f"{name}:\n\t{recipe}\n" for name, recipe in recipes.items())}


async def settled(project, run=None, **settings):
    team = Team(project.root, **settings)
    return await settle_commands(team.paths, team.config, team.events, project.repo.head, run=run)


async def test_a_change_that_breaks_only_lint_comes_back_and_the_rest_is_listed(project, model):
    files = makefile(lint="test ! -e untidy", types="no-such-checker", test="true")
    project.commit(files | workflow("make lint", "make types", "make test", "make deploy"))
    team = Team(project.root)
    add_task(team, "a")
    model.on(lead(), say("It is parked."), repeat=True)
    model.on(coder_of("a"), write("untidy") + submit(), call("GiveUp", reason="Lint is red."))
    model.on(reviewer_of("a"), ship(), repeat=True)
    await team.run()
    assert "untidy" not in landed_files(project)
    assert "`make lint && make test` passes" in str(model.requests[0].body)
    [started] = [each for each in read_events(team.paths.events)[0] if isinstance(each, RunStarted)]
    types, deploy = started.settings["Not run"].splitlines()
    assert "`make types`" in types and "no-such-checker" in types
    assert "`make deploy`" in deploy and "deploys" in deploy


async def test_a_guess_that_failed_is_tried_only_once(project, tmp_path):
    tries = tmp_path / "tries"
    project.commit(TESTS | makefile(test=f"echo >> {tries}; ~/.venvs/a/bin/python -m unittest"))
    config = await settled(project, sandbox="none")
    assert config.ci == PYTEST and "`make test`" in config.detected.left_out[0]
    paid = tries.read_text()
    project.commit({"more.txt": ""})
    assert (await settled(project, sandbox="none")).ci == PYTEST
    assert tries.read_text() == paid


@pytest.mark.parametrize("missing", ["key", "name"])
async def test_what_is_quick_to_check_fails_before_any_guess_is_tried(
    project, tmp_path, monkeypatch, missing
):
    project.commit(TESTS | makefile(test=f"touch {tmp_path}/tried"))
    if missing == "key":
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.delenv("ANTHROPIC_BASE_URL")
    else:
        project.git("config", "user.name", "")
    with pytest.raises(GitteamError, match=missing):
        await Team(project.root, sandbox="none").run("a goal")
    assert not (tmp_path / "tried").exists()


async def test_a_linter_is_left_out_only_while_it_is_red(project):
    project.commit({"untidy": ""} | makefile(lint="test ! -e untidy", test="true"))
    assert (await settled(project)).ci == "make test"
    project.commit({"untidy": None})
    assert (await settled(project)).ci == "make lint && make test"
    project.commit({"untidy": ""})
    assert (await settled(project)).ci == "make test"


async def test_tests_that_were_red_return_once_they_are_fixed(project):
    project.commit(TESTS | {"bug": ""} | makefile(test="! test -e bug || (echo 1 failed; false)"))
    config = await settled(project)
    assert config.ci == PYTEST and "fails before any change" in config.detected.left_out[0]
    project.commit({"bug": None})
    assert (await settled(project)).ci == "make test"


async def test_tests_that_passed_before_do_not_make_way_when_they_turn_red(project):
    project.commit(TESTS | makefile(test="test ! -e slow-test-broken"))
    assert (await settled(project)).ci == "make test"
    project.commit({"slow-test-broken": ""})
    assert (await settled(project)).ci == "make test"


@pytest.mark.slow
async def test_an_install_that_fails_costs_only_its_own_step(project, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    project.commit(
        makefile(test="true") | workflow("make test", "pip install no-lint", "no-lint a")
    )
    config = await settled(project)
    assert (config.setup, config.ci) == ("", "make test")
    assert "No matching distribution" in config.detected.left_out[-1]


async def test_a_resumed_run_keeps_its_commands(project):
    project.commit(makefile(lint="true", test="true"))
    assert (await settled(project, RunInfo(ci="make test", setup=""))).ci == "make test"
    assert (await settled(project, RunInfo(ci="make gone", setup=""))).ci != "make gone"


@pytest.mark.parametrize(
    ("files", "is_red"),
    [
        (TESTS | {"broken": ""} | makefile(lint="true", test="no-such-runner"), True),
        (makefile(lint="true", test="no-such-runner"), False),
        (makefile(test="echo Set the stage first; false"), False),
    ],
)
async def test_only_failing_tests_make_the_project_red(project, files, is_red):
    project.commit(files)
    team = Team(project.root)
    add_task(team, "a")
    with pytest.raises(GitteamError) as stopped:
        await team.run()
    message = str(stopped.value)
    assert "was a guess" in message and "--ci" in message
    assert ("is red" in message, "--fix-ci" in message) == (is_red, is_red)


def test_doctor_lists_what_the_gate_does_not_run(project):
    project.commit(makefile(lint="false", test="true") | workflow("make lint", "make test"))
    [check] = [each for each in project.json("doctor") if each["name"] == "ci"]
    assert check["text"].startswith("`make test` is green on main\nNot run: `make lint`")
    assert "These are guesses" in project.gitteam("init").stdout
    assert "\nci =" not in (project.root / ".gitteam/config.toml").read_text()


async def test_tests_of_coloured_output_are_not_told_that_the_terminal_is_dumb(project):
    project.commit(makefile(lint="! printenv TERM", test="true"))
    assert (await settled(project)).ci == "make lint && make test"
