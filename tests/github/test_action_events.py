"""Which events the Action skips, its other ways to reach a model, and `init --github`."""

import json
import shutil
import subprocess
from importlib import metadata

import pytest

from gitteam.cli.workflow_file import workflow_text
from gitteam.demo.script import call, reviewer, ship
from tests.support.project import need
from tests.support.runner_fixtures import command_by, states

COMMIT = "0123456789" * 4


def test_a_draft_waits_for_a_command_and_a_closed_one_is_never_reviewed(run_action, github, model):
    github.permissions["ann"] = "write"
    github.pulls[7]["draft"] = True
    assert "draft" in run_action().log
    github.pulls[7].update(draft=False, state="closed")
    assert "closed" in run_action().log
    assert "closed" in run_action("issue_comment", command_by("ann")).log
    assert not (github.statuses or model.requests)
    github.pulls[7].update(draft=True, state="open")
    model.on(reviewer(), ship())
    run_action("issue_comment", command_by("ann"))
    assert states(github) == ["pending", "success"]


def test_a_workflow_that_misses_the_end_of_a_draft_still_reviews_it(
    run_action, project, github, model
):
    project.commit({".github/workflows/old.yml": "on: pull_request\n"})
    github.open_pull("feature", draft=True)
    model.on(reviewer(), ship())
    run_action(env={"GITHUB_WORKFLOW_REF": "acme/shop/.github/workflows/old.yml@refs/pull/7/merge"})
    assert states(github) == ["pending", "success"]


def test_the_provider_is_an_input(run_action, github):
    result = run_action(provider="vertex", anthropic_api_key="")
    assert (result.code, "CLOUD_ML_REGION" in result.log) == (2, True)


def test_claude_code_reviews_with_its_sign_in_token(real_agents, run_action, github, model):
    model.on(reviewer(), call("mcp__gitteam__Verdict", verdict="SHIP", summary="Good", findings=[]))
    result = run_action(claude_code_oauth_token="a-sign-in-token", anthropic_api_key="")
    assert states(github) == ["pending", "success"], result.log


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://me:hunter2@github.com/acme/gitteam.git", f"acme/gitteam@{COMMIT}"),
        ("ssh://git@github.com/acme/tools", f"acme/tools@{COMMIT}"),
        ("https://gitlab.example/acme/gitteam.git", "OWNER/gitteam@main"),
        ("file:///acme/gitteam", "OWNER/gitteam@main"),
    ],
)
def test_the_workflow_names_where_gitteam_came_from(monkeypatch, tmp_path, url, source):
    record = {"url": url, "vcs_info": {"vcs": "git", "commit_id": COMMIT}}
    (tmp_path / "direct_url.json").write_text(json.dumps(record))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(tmp_path))
    text = workflow_text()
    assert text.count(f"uses: {source}\n") == 2 and "hunter2" not in text
    assert ("replace OWNER" in text) == source.startswith("OWNER")
    need(shutil.which("actionlint"), "actionlint")
    assert subprocess.run(["actionlint", "-"], input=text, text=True).returncode == 0
