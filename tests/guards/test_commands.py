"""Guards, through the `gitteam` command."""

import json

import pytest

from gitteam.demo.script import call, reviewer, ship
from tests.support.team import coder_of, requests_of, submit, write

pytestmark = pytest.mark.slow


def test_a_run_in_a_sparse_checkout_keeps_every_guard(project, model):
    hook = {"matcher": "Bash", "command": "sh", "args": ["${CLAUDE_PROJECT_DIR}/tools/guard.sh"]}
    settings = {"permissions": {"deny": ["Read(./keys/**)"]}, "hooks": {"PreToolUse": [hook]}}
    project.commit(
        {
            ".gitteam/config.toml": 'ci = "test -f lib/new.txt -o ! -f lib/other.txt"\n',
            ".claude/settings.json": json.dumps(settings),
            "tools/guard.sh": "! grep -q deploy || { echo Not today. >&2; exit 2; }\n",
            "keys/a": "hunter2\n",
            "api/AGENTS.md": "Version every route.",
            "lib/a.txt": "",
        }
    )
    project.git("sparse-checkout", "set", "lib")
    project.gitteam("task", "add", "A", "--id", "a", "--body", "body-of-a.")
    tries = call("Read", file_path="keys/a") + call("Bash", command="echo deploy")
    model.on(coder_of("a"), tries + write("api/new.txt"), submit())
    model.on(reviewer(), ship())

    project.gitteam("run", "--yes")

    told = requests_of(model, coder_of("a"))[1].last_message
    for text in ("Read(./keys/**)", "Not today.", "Version every route."):
        assert text in told
    assert "Version every route." in requests_of(model, reviewer())[0].first_message


def test_a_review_keeps_the_rules_that_its_change_removes(project, model):
    settings = json.dumps({"permissions": {"deny": ["Read(./keys/**)"]}})
    project.commit({".claude/settings.json": settings, "keys/a": "hunter2\n"})
    project.git("switch", "-qc", "feature")
    project.commit({".claude/settings.json": "{}", "keys/a": "hunter3\n"})
    tries = call("Diff") + call("Show", commit="HEAD") + call("Grep", pattern=r"hunt\w+")
    tries += call("Blame", file_path="keys/a") + call("Show", commit="base", file_path="keys/a")
    model.on(reviewer(), tries, ship())

    review = json.loads(project.gitteam("review", "--json").stdout)

    assert "hunter" not in model.requests[-1].text
    assert [each["file"] for each in review["skipped"]] == ["keys/a"]


def test_a_guard_that_cannot_run_stops_the_run_before_any_model_call(project):
    hook = {"hooks": [{"type": "prompt", "prompt": "Is the work complete?"}]}
    project.write({".claude/settings.local.json": json.dumps({"hooks": {"Stop": [hook]}})})
    project.configure(ci="true")
    error = project.gitteam("run", "a goal", "--yes", expect=2).stderr
    assert "Is the work complete?" in error and "skip_guards" in error
