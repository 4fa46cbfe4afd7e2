"""Whole runs in repositories that have filters."""

import pytest

from gitteam.demo.script import call, lead, say, ship
from gitteam.events import Notice
from gitteam.git.command import DriverFailed
from gitteam.ui.log import read_log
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


def use_filter(project, command, files=()):
    project.commit({".gitattributes": "*.sec filter=x\n", **dict(files)})
    project.git("config", "filter.x.clean", command)
    project.git("config", "filter.x.smudge", command)


async def test_a_filter_that_fails_on_the_target_stops_the_run(project, model):
    use_filter(project, "false", {"a.sec": "text\n"})
    with pytest.raises(DriverFailed, match="filter `x` failed"):
        await make_team(project).run("a goal")
    assert model.requests == []


@pytest.mark.slow
async def test_a_missing_filter_is_named_and_other_work_lands(project, model):
    use_filter(project, "/no/such/program")
    team = make_team(project)
    add_easy_task(team, model, "a")
    assert (await team.run()).exit_code == 0
    assert "`/no/such/program`, which is not installed" in team.paths.events.read_text()


async def test_both_hear_of_a_filter_that_fails_and_nothing_lands(project, model):
    use_filter(project, "false")
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("a.sec") + submit(), call("GiveUp", reason="It fails."))
    model.on(lead(), say("It needs the person."), repeat=True)

    assert (await team.run()).exit_code == 1

    assert "filter `x` failed on a.sec" in requests_of(model, coder_of("a"))[-1].last_message
    warnings = (e.text for e in read_log(team.paths.events) if isinstance(e, Notice))
    assert any("cannot submit" in text and "filter `x`" in text for text in warnings)
    assert "a.sec" not in project.git("log", "--all", "--name-only", "--format=")
    assert [path.read_text() for path in team.paths.workspaces.glob("*/tree/a.sec")] == ["done\n"]


@pytest.mark.slow
async def test_a_landing_smudges_with_the_script_that_lands(project, model):
    use_filter(project, "sh rot.sh")
    team = make_team(project, ci="! test -e a.sec || grep -x done a.sec")
    add_task(team, "a")
    model.on(coder_of("a"), write("rot.sh", "tr a-z n-za-m") + write("a.sec") + submit())
    model.on(reviewer_of("a"), ship())

    assert (await team.run()).exit_code == 0

    assert project.git("show", "main:a.sec") == "qbar"
    assert (project.root / "a.sec").read_text() == "done\n"
    assert project.git("status", "--porcelain") == ""
