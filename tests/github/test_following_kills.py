"""`gitteam run` is killed each time that GitHub has carried out a write, before it hears so."""

import subprocess
from pathlib import Path

import pytest

from gitteam.demo.script import reviewer, ship
from tests.support.project import GITTEAM
from tests.support.pull_check_fixtures import add_line_comment, person
from tests.support.pull_fixtures import head_of, merge
from tests.support.team import coder_of, submit, write

pytestmark = pytest.mark.slow


def run_through_kills(project, hub):
    """Run again after each kill. Return the number of kills."""
    killed_at = set()

    def kill_once(call):
        is_write = call.method != "GET" and not call.path.endswith("graphql")
        if is_write and (call.method, call.path) not in killed_at:
            killed_at.add((call.method, call.path))
            process.kill()
            process.wait()

    hub.after_call = kill_once
    while True:
        command, pipe = [*GITTEAM, "run", "--yes"], subprocess.PIPE
        process = subprocess.Popen(
            command, cwd=project.root, stdout=pipe, stderr=subprocess.STDOUT, text=True
        )
        output = process.communicate()[0]
        if process.returncode >= 0:
            assert process.returncode <= 1 and "Traceback" not in output, output
            return len(killed_at)


@pytest.mark.parametrize("per_task", [True, False])
def test_nothing_is_lost_or_posted_twice(project, protected, model, per_task):
    hub = protected
    project.configure(ci="true", setup="", land="pr", pr_per_task=per_task)
    project.gitteam("task", "add", "Task a", "--id", "a", "--body", "body-of-a.")
    model.on(coder_of("a"), write("a.txt") + submit("Add a"), write("a.txt", "tabs") + submit("Ok"))
    model.on(reviewer(), ship(), ship())

    assert run_through_kills(project, hub) >= 1
    hub.add_comment(1, "use tabs", person(hub, "ann"))
    add_line_comment(hub, 1, "here too", person(hub, "ann"), "a.txt")
    assert run_through_kills(project, hub) == 3

    assert (len(hub.pulls), len(hub.comments), len(hub.review_comments)) == (1, 2, 2)
    assert hub.bare.git("rev-list", "--count", f"main..{head_of(hub, 1)}") == "2"
    assert len(model.requests) == 4

    if not per_task:  # Only then is a task completed before its merge.
        report = Path(project.root.parent, "report.html")
        project.gitteam("report", "--output", str(report))
        shown = project.gitteam("task", "show", "a").stdout
        assert hub.pulls[1]["html_url"] in shown
        said = shown + project.gitteam("log").stdout + report.read_text()
        assert not any(words in said.lower() for words in ("landed on", "landed as", "landed:"))

    merge(hub, 1)
    last = project.gitteam("run", "--yes")
    assert "#1 on main" in project.gitteam("task", "show", "a").stdout
    assert "landed on main as" not in last.stdout + last.stderr
