"""Runs the steps of action.yml as GitHub's runner would, against the loopback GitHub."""

import json
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import pytest
import yaml

from gitteam.cli.action import __main__ as action
from gitteam.secrets.vendors import ACTION_KEYS
from tests.support.github_fixtures import TOKEN, basic
from tests.support.project import Project

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
OLD = "".join(f"line_{n} = {n}\n" for n in range(1, 41))
NEW = OLD.replace("line_30 = 30", "first = 1 / 0\nsecond = eval(text)")


@dataclass
class Run:
    code: int
    log: str
    outputs: dict
    summary: str


@dataclass
class Runner:
    github: object
    folder: Path

    def __call__(self, name="pull_request", event=None, *, steps="", env=None, **inputs):
        """`steps` is "shell" to run them in bash, "install" to install afresh too."""
        temp = Path(mkdtemp(dir=self.folder))
        event = event or {"action": "synchronize", "pull_request": self.github.pulls[7]}
        token = inputs.pop("token", TOKEN)
        workspace = self.check_out(temp / "workspace", name, token)
        for file, text in {"event": json.dumps(event), "output": "", "summary": ""}.items():
            (temp / file).write_text(text)
        environment = {
            **{k: v for k, v in os.environ.items() if k not in (*ACTION_KEYS, "GITHUB_TOKEN")},
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(temp / "event"),
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
            "GITHUB_WORKSPACE": str(workspace),
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_RUN_ID": "1",
            "RUNNER_TEMP": str(temp),
            **{name: text.replace("$RUNNER_TEMP", str(temp)) for name, text in (env or {}).items()},
        }
        context = {"github.token": token, "runner.temp": str(temp)}
        context |= {f"env.{name}": "" for name in ACTION_KEYS}
        inputs = {"anthropic_api_key": os.environ["ANTHROPIC_API_KEY"], **inputs}
        for key, spec in ACTION["inputs"].items():
            given = inputs.get(key.replace("-", "_"), spec["default"])
            context[f"inputs.{key}"] = expand(given, context)
        if steps != "install":
            (temp / "gitteam-venv").symlink_to(sys.prefix)
        code, log = (in_bash if steps else in_this_process)(context, environment)
        written = dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())
        context = {f"steps.review.outputs.{key}": value for key, value in written.items()}
        declared = ACTION["outputs"].items() if written else ()
        outputs = {key: expand(spec["value"], context) for key, spec in declared}
        return Run(code, log, outputs, (temp / "summary").read_text())

    def check_out(self, folder, name, token):
        """As actions/checkout does: one commit deep, a merge for a pull request, token kept."""
        bare, commit = self.github.bare, "main"
        if name == "pull_request":
            tree = bare.git("merge-tree", "--write-tree", "main", "refs/pull/7/head")
            commit = bare.git("commit-tree", "-m", "Merge", "-pmain", "-prefs/pull/7/head", tree)
        folder.mkdir()
        checkout = Project(folder)
        checkout.git("init", "-q")
        checkout.git("remote", "add", "origin", self.github.clone_url)
        header = f"AUTHORIZATION: {basic(token)}"
        checkout.git("config", f"http.{self.github.url}/.extraheader", header)
        (folder.parent / "git-credentials-1.config").write_text(f"extraheader = {header}")
        checkout.git("fetch", "-q", "--depth=1", "origin", commit)
        checkout.git("checkout", "-q", "FETCH_HEAD")
        return folder


def expand(text, context):
    def value(found):
        if found[1].endswith(" != '' "):
            return json.dumps(bool(context[found[1].split()[0]]))
        return next(filter(None, (context[name.strip()] for name in found[1].split("||"))), "")

    return re.sub(r"\$\{\{(.*?)\}\}", value, text)


def step_environment(step, context, environment):
    return environment | {name: expand(text, context) for name, text in step["env"].items()}


def in_bash(context, environment):
    for step in ACTION["runs"]["steps"]:
        assert "${{" not in step["run"]
        result = subprocess.run(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=expand(step["working-directory"], context),
            env=step_environment(step, context, environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if result.returncode:
            break
    return result.returncode, result.stdout


def in_this_process(context, environment):
    environment = step_environment(ACTION["runs"]["steps"][-1], context, environment)
    with patch.dict(os.environ, environment, clear=True), redirect_stdout(StringIO()) as log:
        return action.main(), log.getvalue()


@pytest.fixture
def run_action(project, github, model, tmp_path):
    """Pull request 7 is open, and main has since moved its lines."""
    project.commit({"app.py": OLD})
    project.git("branch", "feature")
    project.commit({"app.py": f"on_main = 1\n{OLD}"})
    project.git("push", "-q", "origin", "main")
    project.git("switch", "-q", "feature")
    project.commit({"app.py": NEW})
    github.open_pull("feature")
    return Runner(github, tmp_path)


def states(github):
    head = github.pulls[7]["head"]["sha"]
    assert {status["context"] for status in github.statuses} <= {"gitteam/review"}
    return [status["state"] for status in github.statuses if status["sha"] == head]


def command_by(login, body="/gitteam review"):
    comment = {"id": 55, "body": body, "user": {"login": login}}
    return {"action": "created", "issue": {"number": 7, "pull_request": {}}, "comment": comment}
