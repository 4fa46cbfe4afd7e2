"""Kill it at any moment, and `gitteam run` carries on."""

import asyncio
import shlex
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from gitteam.board.task import Landing
from gitteam.demo.script import call, lead, reviewer, say, ship
from tests.support.project import GITTEAM, need
from tests.support.script import using
from tests.support.team import (
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    submit,
    until,
    write,
)


def no_process_mentions(path):
    for _ in range(50):
        if str(path) not in subprocess.check_output(["ps", "-Aww", "-o", "args"], text=True):
            return True
        time.sleep(0.1)
    return False


def start_until(project, condition, *args):
    run = subprocess.Popen([*GITTEAM, "run", "--yes", *args], cwd=project.root)
    while not condition():
        assert run.poll() is None
        time.sleep(0.02)
    return run


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_run_that_dies_in_a_tool_call_carries_on_with_its_goal(project, model, number, code):
    project.configure(ci="true")
    task = call("TaskCreate", id="a", title="A", body="body-of-a.")
    model.on(lead(), task, say("Planned."), say("Met."))
    command = f"touch unsaved; sh -c 'sleep 500; true' {project.root}/marker"
    model.on(coder_of("a"), call("Bash", command=command), submit())
    model.on(reviewer(), ship())

    run = start_until(project, lambda: any(project.paths.workspaces.glob("*/tree/unsaved")), "goal")
    assert f"process {run.pid}" in project.gitteam("run", "--yes", expect=2).stderr
    run.send_signal(number)

    assert run.wait(30) == code
    assert no_process_mentions(project.root / "marker")
    if number == signal.SIGINT:
        assert landed_files(project, "gitteam/default/task/a") == {"unsaved"}
    assert project.json("run", "--yes")["lead_says"] == "Met."
    assert landed_files(project) == {"unsaved"}
    assert len(model.requests) == 6


def test_the_budget_is_kept_across_a_crash(project, model):
    project.configure(ci="true", budget_usd=0.5)
    add_task(make_team(project), "a")
    costly = using(call("Bash", command="touch begun; sleep 500"), output_tokens=100_000)
    model.on(coder_of("a"), costly)

    run = start_until(project, lambda: any(project.paths.workspaces.glob("*/tree/begun")))
    run.kill()
    run.wait()

    assert "budget" in project.gitteam("run", "--yes", expect=1).stdout
    assert len(model.requests) == 1


async def test_a_crash_between_landing_and_the_board_completes_the_task(project, model):
    team = make_team(project)
    add_task(team, "a")
    commit = project.commit({"a": ""}, "Add a\n\nGitteam-Task: a")
    proof = {"ci_command": "true", "ci_outcome": "green", "verdict": "SHIP", "target": "main"}
    landing = Landing(commit=commit, submission=commit, tree="", parent="", **proof)
    team.board.apply("a", "claim", by="coder-1", owner="coder-1", claimed_by="run")
    team.board.apply("a", "submit", by="coder-1", submission=commit, landing=landing)

    assert (await team.run()).exit_code == 0
    assert (project.git("rev-parse", "main"), model.requests) == (commit, [])


def test_a_full_disk_loses_no_work(project, model, tmp_path):
    need(subprocess.run(["unshare", "-rm", "true"]).returncode == 0, "user namespaces")
    project.configure(ci="true")
    add_task(make_team(project), "a")
    disk, gitteam = tmp_path / "disk", shlex.join(GITTEAM)
    disk.mkdir()

    def fill_the_disk(_):
        with suppress(OSError), open(f"/proc/{shell.pid}/root{disk}/filler", "wb", 0) as filler:
            while True:
                filler.write(bytes(4096))
        return submit()

    model.on(coder_of("a"), write("precious"), fill_the_disk, submit(), repeat=True)
    model.on(reviewer(), ship(), repeat=True)
    script = f"""
        mount -t tmpfs -o size=8m tmpfs {disk} && cp -a {project.root} {disk}/p && cd {disk}/p
        export GITTEAM_HOME={disk}/data
        {gitteam} run --yes; echo "first run: $?"
        rm {disk}/filler
        {gitteam} task retry a
        {gitteam} run --yes; echo "second run: $?"
        echo "landed: $(git show main:precious)"
    """
    shell = subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    said = shell.communicate()[0].decode()

    for expected in ("No space left", "first run: 1", "second run: 0", "landed: done"):
        assert expected in said, said
    assert "Traceback" not in said, said
    assert sum(request.turn == 0 for request in requests_of(model, coder_of("a"))) == 1


async def test_work_that_was_cut_short_lands_on_its_target_after_a_switch_of_branch(project, model):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), call("Bash", command="touch a; sleep 500"), submit())
    model.on(reviewer(), ship())
    run = asyncio.create_task(team.run())
    await until(lambda: any(project.paths.workspaces.glob("*/tree/a")))
    run.cancel()
    await asyncio.wait([run])

    project.git("switch", "-q", "-c", "side")

    assert (await team.run()).target == "main"
    assert (landed_files(project), landed_files(project, "side")) == ({"a"}, set())
