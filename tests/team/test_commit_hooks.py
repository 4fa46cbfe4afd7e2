"""What the person gets from the repository's commit hooks in a whole run."""

import pytest

from gitteam.demo.script import call, lead, reviewer, say, ship
from tests.support.team import add_task, coder_of, make_team, submit, write


def install(project, event, script):
    project.write({f".git/hooks/{event}": f"#!/bin/sh\n{script}\n"})
    (project.root / ".git/hooks" / event).chmod(0o755)


async def test_the_landed_commit_has_the_users_sign_off_and_what_hooks_added(project, model):
    install(project, "prepare-commit-msg", "git interpret-trailers --in-place --trailer Id:7 $1")
    install(project, "commit-msg", "grep -q ^Signed-off-by $1")
    install(project, "post-commit", "true")
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("a") + submit("Add a\n\nSigned-off-by: Made Up <m@up.invalid>"))
    model.on(reviewer(), ship())

    await team.run()

    user = project.git("log", "-1", "--format=%cn <%ce>")
    trailers = project.git("log", "-1", "--format=%(trailers)").splitlines()
    assert trailers == ["Id: 7", f"Signed-off-by: {user}", "Gitteam-Task: a"]
    assert "does not run the post-commit hook" in team.paths.events.read_text()


@pytest.mark.parametrize("ending", [[call("GiveUp", reason="Stuck.")], [say("No.")] * 3])
async def test_the_reason_for_parking_names_the_hook(project, model, ending):
    install(project, "pre-commit", "echo Never on a Friday.; exit 1")
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("a") + submit("Add a"), *ending)
    model.on(lead(), say("Ask the person."))

    await team.run()

    reason = team.board.tasks()["a"].reason
    assert "(.git/hooks/pre-commit) refused the commit:\nNever on a Friday." in reason


def test_run_and_doctor_name_a_hooks_path_that_does_not_exist(project):
    project.configure(ci="true")
    project.git("config", "core.hooksPath", "gone")
    for command, exit_code in ((["doctor"], 2), (["run", "--yes"], None)):
        result = project.gitteam(*command, expect=exit_code)
        assert "core.hooksPath names" in result.stdout + result.stderr
