"""The main job: tasks go in, reviewed and tested commits land."""

import threading

import pytest

from gitteam.demo.script import call, fix_first, lead, reviewer, say, ship, teammate
from gitteam.events import read_events
from tests.support.project import Project
from tests.support.script import anyone
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    write,
)


async def test_a_goal_is_planned_built_landed_and_checked(project, model):
    model.on(
        lead("two files"),
        call("TaskCreate", id="a", title="First", body="body-of-a.", acceptance=["a exists"])
        + call("TaskCreate", id="b", title="Second", body="body-of-b.", after=["a"]),
        say("Two tasks."),
        say("The goal is met."),
    )
    model.on(coder_of("a"), write("a.txt", "from a\n"), submit("Add a"))
    model.on(coder_of("b"), call("Bash", command="cp a.txt b.txt"), submit("Add b"))
    model.on(reviewer(), ship(), repeat=True)

    result = await make_team(project).run("two files")

    assert result.exit_code == 0
    assert [task.id for task in result.completed] == ["a", "b"]
    assert result.lead_says == "The goal is met."
    assert result.cost_usd > 0
    assert (project.root / "b.txt").read_text() == "from a\n"
    assert project.git("log", "-2", "--format=%B") == (
        "Add b\n\nGitteam-Task: b\n\nAdd a\n\nGitteam-Task: a"
    )
    assert project.git("status", "--porcelain") == ""
    assert project.git("branch", "--list", "gitteam/*/task/*") == ""
    assert "a exists" in requests_of(model, reviewer_of("a"))[0].first_message
    assert "body-of-a" not in requests_of(model, coder_of("b"))[0].text


async def test_teammates_work_at_once_and_the_lead_is_never_called(project, model):
    team, together = make_team(project), threading.Barrier(3, timeout=90)
    for name in "abc":
        add_task(team, name)
        model.on(coder_of(name), lambda _, n=name: (together.wait(), write(n) + submit())[1])
    model.on(reviewer(), ship(), repeat=True)

    result = await team.run()

    assert landed_files(project) == {"a", "b", "c"}
    assert {task.owner for task in result.completed} == {"coder-1", "coder-2", "coder-3"}
    assert len(model.requests) == 6
    prefixes = {(r.system, str(r.body["tools"])) for r in requests_of(model, teammate())}
    assert len(prefixes) == 1
    assert sum(map(len, prefixes.pop())) < 10_000


async def test_findings_and_red_ci_go_back_to_the_same_conversation(project, model):
    team = make_team(project, ci="! grep -H broken a.txt")
    add_task(team, "a")
    model.on(
        coder_of("a"),
        write("a.txt", "sloppy\n") + submit(),
        write("a.txt", "broken\n") + submit(),
        write("a.txt", "good\n") + submit(),
    )
    model.on(
        reviewer(),
        lambda r: fix_first("a.txt", "sloppy", "Too sloppy.") if "+sloppy" in r.text else ship(),
        repeat=True,
    )

    result = await team.run()

    _, second, third = requests_of(model, coder_of("a"))
    assert "Too sloppy." in second.last_message
    assert "a.txt:broken" in third.last_message
    assert third.turn == 2
    assert result.completed[0].rounds == 3
    assert project.git("show", "main:a.txt") == "good"
    assert project.git("rev-list", "--count", "main") == "2"


async def test_rework_starts_a_fresh_conversation_on_the_same_files(project, model):
    team = make_team(project)
    add_task(team, "a")
    model.on(
        coder_of("a"),
        write("a.txt", "wrong\n") + submit(),
        call("Edit", file_path="a.txt", old_string="wrong", new_string="right") + submit(),
    )
    model.on(reviewer(), fix_first("a.txt", "wrong", "Start again.", verdict="REWORK"), ship())

    await team.run()

    second = requests_of(model, coder_of("a"))[1]
    assert second.turn == 0
    assert "Start again." in second.first_message
    assert project.git("show", "main:a.txt") == "right"


async def test_a_conflict_comes_back_as_markers_in_the_worktree(project, model):
    team = make_team(project)
    add_task(team, "a")
    add_task(team, "b")
    b_started = lambda: requests_of(model, coder_of("b"))  # noqa: E731
    model.on(coder_of("a"), (write("README.md", "a\n") + submit()).once(b_started))
    model.on(
        coder_of("b"),
        (write("README.md", "b\n") + submit()).once(lambda: team.board.get("a").finished),
        submit(),
        call("Read", file_path="README.md"),
        write("README.md", "a\nb\n") + submit(),
    )
    model.on(reviewer(), ship(), repeat=True)

    assert (await team.run()).exit_code == 0

    _, told, refused, read = requests_of(model, coder_of("b"))
    assert "README.md" in told.last_message
    assert "Not submitted" in refused.last_message
    assert "<<<<<<<" in read.last_message
    assert project.git("show", "main:README.md") == "a\nb"


async def test_a_report_reaches_its_dependants_and_lands_nothing(project, model):
    team = make_team(project)
    add_task(team, "look", type="research")
    add_easy_task(team, model, "use", after=["look"])
    model.on(coder_of("look"), write("scratch.txt") + submit("The answer is 42."))

    result = await team.run()

    assert result.exit_code == 0
    assert "The answer is 42." in requests_of(model, coder_of("use"))[0].first_message
    assert landed_files(project) == {"use.txt"}


async def test_the_lead_can_send_a_report_back(project, model):
    model.on(
        lead(),
        call("TaskCreate", id="look", title="Look", body="body-of-look.", type="research"),
        say("Planned."),
        call("TaskUpdate", id="look", action="send_back", reason="Give numbers."),
        say("Sent back."),
        say("Good now."),
    )
    model.on(coder_of("look"), submit("Vague."), submit("Exactly 42."))

    result = await make_team(project).run("find out")

    assert "Give numbers." in requests_of(model, coder_of("look"))[1].last_message
    assert result.completed[0].summary == "Exactly 42."


async def test_failing_tests_land_in_one_commit_with_the_code_that_passes_them(project, model):
    team = make_team(project, ci="test ! -e test_it.sh || sh test_it.sh")
    add_task(team, "tests")
    add_task(team, "code", land_with="tests")
    model.on(coder_of("tests"), write("test_it.sh", "test -e it && false\n") + submit())
    model.on(
        coder_of("code"),
        call("Bash", command="sed -i 's/ && false//' test_it.sh; touch it") + submit(),
    )
    model.on(reviewer(), ship())

    result = await team.run()

    assert result.exit_code == 0
    assert project.git("rev-list", "--count", "main") == "2"
    assert len({task.landing.commit for task in result.completed}) == 1
    assert landed_files(project) == {"test_it.sh", "it"}
    assert "body-of-tests." in requests_of(model, reviewer())[0].first_message


async def test_a_new_target_is_branched_from_main_and_leaves_the_checkout_alone(project, model):
    team = make_team(project, target="team/work")
    add_easy_task(team, model, "a")

    await team.run()

    assert landed_files(project, "team/work") == {"a.txt"}
    assert landed_files(project) == set()
    assert not (project.root / "a.txt").exists()


async def test_a_task_added_during_the_run_is_taken_up(project, model):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("b"), write("b") + submit())
    model.on(
        coder_of("a"),
        lambda _: (
            project.gitteam("task", "add", "Second", "--id", "b", "--body", "body-of-b."),
            (write("a") + submit()).once(lambda: team.board.get("b").finished),
        )[1],
    )
    model.on(reviewer(), ship(), repeat=True)

    await team.run()

    assert landed_files(project) == {"a", "b"}


async def test_a_persons_claim_is_left_alone(project, model):
    team = make_team(project)
    add_task(team, "mine")
    add_task(team, "next", after=["mine"])
    project.gitteam("task", "claim", "mine", "--as", "me")

    result = await team.run()

    assert result.exit_code == 1
    assert [r.why for r in result.remaining] == [
        "me has it, and lands it with `gitteam submit`.",
        "It waits for mine (in progress).",
    ]
    assert not model.requests


async def test_a_change_waits_for_the_users_edits_and_lands_free_of_charge_later(project, model):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("README.md", "theirs\n") + submit())
    model.on(reviewer(), ship())
    project.write({"README.md": "mine\n"})

    result = await team.run()

    assert result.exit_code == 1
    assert "README.md" in result.remaining[0].why
    assert (project.root / "README.md").read_text() == "mine\n"

    project.git("checkout", "README.md")
    assert (await team.run()).exit_code == 0
    assert (project.root / "README.md").read_text() == "theirs\n"
    assert len(model.requests) == 2


async def test_commit_hooks_complain_to_the_author_who_sees_the_historys_style(project, model):
    project.commit({"x": ""}, "feat(core): add x")
    hook = project.root / ".git/hooks/commit-msg"
    hook.write_text("#!/bin/sh\ngrep -q '^feat' \"$1\" || { echo 'Begin with feat.'; exit 1; }\n")
    hook.chmod(0o755)
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("a") + submit("Add a"), submit("feat: add a"))
    model.on(reviewer(), ship())

    await team.run()

    first, second = requests_of(model, coder_of("a"))
    assert "feat(core): add x" in first.system
    assert "Begin with feat." in second.last_message
    assert project.git("log", "-1", "--format=%s") == "feat: add a"


async def test_stream_gives_the_events_that_the_log_holds(project, model):
    team = make_team(project)
    add_easy_task(team, model, "a")

    events = [event async for event in team.stream()]

    names = [type(event).__name__ for event in events]
    order = ["RunStarted", "Submitted", "ReviewFinished", "ChangeLanded", "RunFinished"]
    assert [name for name in names if name in order] == order
    assert sorted(read_events(team.paths.events)[0], key=repr) == sorted(events, key=repr)
    assert not requests_of(model, anyone("idle"))


@pytest.mark.parametrize("sandbox", ["auto", "kernel"])
async def test_neither_git_dir_nor_an_agents_git_reaches_the_users_state(
    project, model, monkeypatch, tmp_path, sandbox
):
    other = Project.create(tmp_path / "other")
    project.write({"README.md": "stashed\n"})
    project.git("stash")
    git_dir = project.root / ".git"

    def state():
        kept = [git_dir / "config", git_dir / "refs/stash", *git_dir.glob("hooks/*")]
        return {p: p.read_bytes() for p in (*kept, *other.root.rglob("*")) if p.is_file()}

    before = state()
    meddle = (
        "git stash pop; git config user.name x; "
        f"touch $(git rev-parse --git-path hooks)/pre-push {git_dir}/hooks/pre-push"
    )
    model.on(coder_of("a"), call("Bash", command=meddle) + write("a") + submit())
    model.on(reviewer(), ship())

    with monkeypatch.context() as started_with:
        started_with.setenv("GIT_DIR", str(other.root / ".git"))
        started_with.setenv("GIT_INDEX_FILE", str(other.root / ".git/index"))
        team = make_team(project, sandbox=sandbox)
        add_task(team, "a")
        assert (await team.run()).exit_code == 0

    assert landed_files(project) == {"a"}
    assert state() == before


async def test_a_value_from_a_copied_env_file_reaches_no_commit_model_or_log(project, model):
    secret = "f3a9c1d27be845a6907c"
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"API_TOKEN={secret}\n"})
    team = make_team(project, copy=[".env"])
    add_task(team, "a")
    model.on(
        coder_of("a"),
        call("Bash", command="cat .env; cp .env settings") + submit(),
        write("settings", "clean\n") + submit(),
    )
    model.on(reviewer(), ship())

    assert (await team.run()).exit_code == 0

    assert "was stopped" in requests_of(model, coder_of("a"))[1].last_message
    written = [p.read_text(errors="replace") for p in team.paths.state.rglob("*") if p.is_file()]
    for text in (project.git("log", "-p", "main"), *written, *(r.text for r in model.requests)):
        assert secret not in text
