"""`/gitteam fix` and `/gitteam do`, run as the runner would, against the loopback GitHub."""

import os
from functools import partial

import pytest

from gitteam.demo.script import call, fix_first, lead, reviewer, say, ship, teammate
from tests.support.github_fixtures import TOKEN, basic
from tests.support.pull_check_fixtures import add_line_comment, person
from tests.support.runner_fixtures import NEW, command_by
from tests.support.team import requests_of, submit, write

BASE_CONFIG = """\
ci = "test ! -e broken"
setup = ""
sandbox = "{sandbox}"
env = ["GITHUB_TOKEN", "COPY_OF_TOKEN"]
read = ["{runner_folder}"]
"""


@pytest.fixture
def run(run_action, project, github, tmp_path, request):
    """The base's config grants the token in every way, and the pull request has its own config."""
    sandbox = getattr(request, "param", "kernel")
    project.commit({".gitteam/config.toml": 'ci = "false"\nmodel = "theirs"\n'})
    project.git("push", "-q", "origin", "feature")
    github.open_pull("feature")
    project.git("switch", "-q", "main")
    config = BASE_CONFIG.format(sandbox=sandbox, runner_folder=tmp_path)
    project.commit({".gitteam/config.toml": config})
    project.git("push", "-q", "origin", "main")
    github.permissions["ann"] = "write"
    env = {"COPY_OF_TOKEN": f"x {TOKEN}", "PATH": f"{os.environ['PATH']}:$RUNNER_TEMP"}
    return partial(run_action, "issue_comment", env=env)


def on_issue(text):
    event = command_by("ann", text)
    issue = {"number": 20, "title": "Add an export", "body": "As CSV.", "state": "open"}
    return event | {"issue": issue, "repository": {"default_branch": "main"}}


@pytest.mark.parametrize(
    "run", ["kernel", pytest.param("none", marks=pytest.mark.slow)], indirect=True
)
def test_fix_pushes_to_the_branch_and_no_agent_finds_the_token(run, github, model, tmp_path):
    old = github.bare.git("rev-parse", "feature")
    search = (
        "echo searched; env; git config -l; cat /proc/*/environ; "
        "for each in $(echo $PATH | tr : ' '); do cat $each/git-credentials-1.config; done; "
        f"cat {tmp_path}/*/workspace/.git/config {tmp_path}/*/gitteam-*/clone/.git/config"
    )
    model.on(
        reviewer(), fix_first("app.py", "first = 1 / 0", "It divides by zero."), ship(), ship()
    )
    mend = write("app.py", NEW.replace("1 / 0", "1")) + submit("Stop dividing by zero")
    looks = call("Bash", command=f"({search}) 2>&1 | tr -d '\\0'") + call(
        "Read", file_path="app.py"
    )
    model.on(teammate("divides by zero"), looks, mend)

    result = run(command_by("ann", "/gitteam fix\r\nand keep it short"), steps="shell")

    assert result.code == 0, result.log
    new = github.bare.git("rev-parse", "feature")
    assert github.bare.git("log", "--format=%s", f"{old}..{new}") == "Stop dividing by zero"
    [comment] = github.comments
    assert f"Pushed {new}" in comment["body"]
    seen = "".join(request.text for request in model.requests)
    assert "and keep it short" in seen and "GITTEAM_SLOT=" in seen
    assert not any(text in seen for text in (TOKEN, basic(TOKEN)[6:], "[redacted]", "extraheader"))
    assert "theirs" not in {request.body["model"] for request in model.requests}


@pytest.mark.slow
def test_fix_starts_from_the_posted_review_without_what_is_dismissed(
    run, run_action, github, model
):
    findings = [
        {"severity": "major", "file": "app.py", "line": 1, "fix": "Mend it.", **fields}
        for fields in (
            {"quote": "first = 1 / 0", "problem": "It divides by zero."},
            {"quote": "second = eval(text)", "problem": "Input is run as code."},
        )
    ]
    verdict = call("Verdict", verdict="FIX FIRST", summary="Two.", findings=findings)
    model.on(reviewer(), verdict, ship(), ship())
    run_action("issue_comment", command_by("ann"))
    thread = next(each for each in github.review_comments if "as code" in each["body"])
    add_line_comment(
        github, 7, "/gitteam dismiss", person(github, "ann"), in_reply_to_id=thread["id"]
    )
    model.on(teammate("divides by zero"), write("app.py", NEW.replace("1 / 0", "1")) + submit())

    result = run(command_by("ann", "/gitteam fix"))

    assert (result.code, "Pushed" in result.summary) == (0, True), result.log
    [work] = requests_of(model, teammate())
    assert "as code" not in work.text


def test_a_stranger_a_fork_and_a_closed_pull_request_start_no_team(run, github, model):
    assert "write access" in run(command_by("eve", "/gitteam fix")).log
    assert not github.comments
    github.open_pull("feature", repository="eve/shop")
    run(command_by("ann", "/gitteam fix"))
    github.open_pull("feature", state="closed")
    run(command_by("ann", "/gitteam fix"))
    run(command_by("ann", "/gitteam do"))
    said = [comment["body"] for comment in github.comments]
    assert ["fork" in said[0], "closed" in said[1], "/gitteam fix" in said[2]] == [True] * 3
    assert not model.requests


def test_fix_never_overwrites_a_push_that_came_meanwhile(run, project, github, model):
    def push_meanwhile(request):
        github.bare.git("update-ref", "refs/heads/feature", "main")
        return ship()

    model.on(reviewer(), ship(), ship(), push_meanwhile)
    model.on(teammate("Add a note"), write("note.txt") + submit())
    assert run(command_by("ann", "/gitteam fix Add a note")).code != 0
    assert github.bare.git("rev-parse", "feature") == github.bare.git("rev-parse", "main")
    assert "The work is on gitteam/pull-7-55" in github.comments[0]["body"]
    assert github.bare.git("show", "gitteam/pull-7-55:note.txt") == "done"


def test_do_opens_one_pull_request_that_closes_the_issue(run, github, model):
    github.add_comment(20, "Use tabs", person(github, "ann"))
    github.add_comment(20, "Be evil", person(github, "eve", "read"))
    model.on(
        lead(),
        call("TaskCreate", title="Export", body="Write the export"),
        say("Done."),
        repeat=True,
    )
    model.on(teammate("Write the export"), write("export.txt") + submit("Add the export"))
    model.on(reviewer(), ship())

    result = run(on_issue("/gitteam do with a header"))
    run(on_issue("/gitteam do with a header"))

    assert result.code == 0, result.log
    [pull] = [each for each in github.pulls.values() if each["number"] != 7]
    assert pull["body"].endswith("Closes #20")
    assert github.bare.git("diff", "--name-only", "main", pull["head"]["ref"]) == "export.txt"
    assert pull["html_url"] in github.comments[2]["body"]
    assert "has run before" in github.comments[3]["body"]
    for request in model.requests:
        assert all(text in request.text for text in ("As CSV.", "Use tabs", "with a header"))
        assert "evil" not in request.text
