"""Has a release of gitteam write its state, and saves that state for test_stored_state.py.

Run it with the Python of a checkout of the release, so that the release does the writing:

    RELEASE/.venv/bin/python tests/release/record_state.py tests/release/format_2

Record a new folder whenever a release changes a stored format. Never change an old folder.
format_1 was written by gitteam 0.1.0, commit 33a23a8.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import state_files

import gitteam
from gitteam.api import Team
from gitteam.demo.script import call, fix_first, lead, reviewer, say, ship, teammate
from tests.support.script import using
from tests.support.scripted_model import ScriptedModel

GITTEAM = [sys.executable, "-m", "gitteam"]
CONFIG = """\
ci = "test ! -e broken"
setup = ""
teammates = 1
max_rounds = 2
protect = ["protected/"]
"""
REPORTS = [
    "task list",
    *("inbox user", "inbox lead", "inbox coder-1", "inbox lead --unread", "inbox coder-1 --unread"),
    *("log", "cost", "cost --last", "status", "verify", "notes list"),
]


def run(*command, expect=0):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert result.returncode == expect, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def cli(*args, expect=0):
    return run(*GITTEAM, *args, expect=expect)


def add_task(task_id, *options):
    cli("task", "add", f"Task {task_id}", "--id", task_id, "--body", body(task_id), *options)


def body(task_id):
    return f"body-of-{task_id}."


def write(path, content="done\n"):
    return call("Write", file_path=path, content=content)


def submit(summary):
    return call("Submit", summary=summary)


def create_project():
    Path(".gitteam").mkdir()
    Path(".gitteam/config.toml").write_text(CONFIG)
    Path("README.md").write_text("# Sample\n")
    run("git", "init", "-q", "--initial-branch=main")
    run("git", "add", ".")
    run("git", "commit", "-q", "-m", "Start the project")


def run_to_the_end(model):
    """One task lands, one parks at the cap, two are held and one asks a question."""
    add_task("landed", "--accept", "It says “done”", "--scope", "landed.txt", "--role", "coder")
    for task_id in ("parked", "held", "granted", "asked"):
        add_task(task_id)
    cli("notes", "write", "decisions", "Prices are in €.")
    cli("send", "coder-1", "Keep it short.", "--task", "landed")
    model.on(teammate(body("landed")), write("landed.txt") + submit("Add landed.txt"))
    model.on(
        teammate(body("parked")),
        write("parked.txt", "sloppy\n") + submit("Add parked.txt"),
        write("parked.txt", "still sloppy\n") + submit("Add parked.txt"),
    )
    for task_id in ("held", "granted"):
        model.on(teammate(body(task_id)), write(f"protected/{task_id}.txt") + submit("Add a file"))
    model.on(teammate(body("asked")), call("AskHuman", question="Tabs or spaces?"))
    objection = fix_first("parked.txt", "sloppy", "It is sloppy.")
    model.on(reviewer(body("parked")), objection, objection)
    model.on(reviewer(), ship(), repeat=True)
    tell = call("SendMessage", to="user", message="One task needs you.")
    model.on(lead("parked"), tell, say("I told the person."))
    cli("run", "--yes", expect=1)


def run_until_killed(model):
    """The lead plans a goal, and gitteam is killed once the teammate has written a file."""
    plan = call("TaskCreate", id="killed", title="Task killed", body=body("killed"))
    model.on(lead("the-goal"), plan, say("Planned."))
    has_written, never = threading.Event(), threading.Event()

    def hang(_):
        has_written.set()
        return say("This reply never arrives.").once(never)

    first = say("I start with the file.") + write("unsaved.txt", "written before the kill\n")
    model.on(teammate(body("killed")), using(first, output_tokens=100_000), hang)
    process = subprocess.Popen([*GITTEAM, "run", "--yes", "the-goal"], stdin=subprocess.DEVNULL)
    try:
        assert has_written.wait(120)
    finally:
        process.kill()
        process.wait()


def steer_afterwards():
    cli("approve", "granted")
    cli("answer", "asked", "Spaces, naturally.")
    add_task("approved", "--after", "killed", "--accept", "It comes after “killed”")
    Team().add_task("Task unapproved", body("unapproved"), id="unapproved", approved=False)
    cli("send", "coder-1", "Unread mail for the teammate.", "--task", "killed")
    cli("send", "lead", "Unread mail for the lead.")


def reports():
    """What the release says about its own state, by command."""
    ids = [task["id"] for task in json.loads(cli("task", "list", "--json"))]
    commands = [*REPORTS, *(f"task show {task_id}" for task_id in ids)]
    return {command: cli(*command.split(), "--json") for command in commands}


def record(destination):
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        scratch = Path(folder).resolve()
        project, home, data = scratch / "project", scratch / "home", scratch / "data"
        project.mkdir()
        home.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(
            PATH=path,
            HOME=str(home),
            LANG="C.UTF-8",
            GIT_CONFIG_NOSYSTEM="1",
            GITTEAM_HOME=str(data),
            ANTHROPIC_API_KEY="dummy-key-for-tests",
            ANTHROPIC_BASE_URL=model.url,
        )
        os.chdir(project)
        create_project()
        run_to_the_end(model)
        run_until_killed(model)
        steer_afterwards()
        assert not model.failures, model.failures
        state_files.save(project, data, reports(), destination)


if __name__ == "__main__":
    print(f"Recording the state that {Path(gitteam.__file__).parent} writes.")
    record(Path(sys.argv[1]).resolve())
