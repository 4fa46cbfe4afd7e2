"""`gitteam review --fix`, through the command."""

import json

import pytest

from gitteam.api import Team
from gitteam.demo.script import call, fix_first, lead, reviewer, say, ship, teammate
from gitteam.review.memory.local import ReviewFeedback
from gitteam.review.selection import Selection
from gitteam.review.standalone import Overrides, review_checkout
from tests.support.reviews import finding, verdict
from tests.support.team import add_task, submit, write

CONFIG = ".gitteam/config.toml"
SETTINGS = 'ci = "test ! -e broken"\nsetup = ""\nland = "pr"\n'
FINDING = fix_first("app.py", "1 / 0", "It divides by zero.")


def of_branch(request):
    return reviewer()(request) and not of_fix(request)


def of_fix(request):
    return reviewer("Mend the review's findings")(request)


@pytest.fixture
def branch(project):
    project.commit({CONFIG: SETTINGS, "app.py": "x = 1\n", "other.py": "y = 1\n"})
    project.git("switch", "-qc", "feature/a")
    return project.commit({"app.py": "x = 1 / 0\n"})


def edit(old, new):
    return call("Read", file_path="app.py"), write("app.py", new) + submit(f"Replace {old}")


def fix(project, *options, expect):
    return project.gitteam("review", "--fix", "--yes", "--json", *options, expect=expect)


@pytest.mark.slow
def test_it_mends_a_red_branch_by_the_rules_of_the_base(project, branch, model):
    own = "---\nname: reviewer\ndescription: Mine\n---\nPLANTED"
    planted = {CONFIG: 'ci = "true"\n', ".claude/agents/reviewer.md": own, "broken": ""}
    tip = project.commit(planted | {"REVIEW.md": "PLANTED", "CLAUDE.md": "PLANTED"})
    main, team = project.git("rev-parse", "main"), Team(project.root)
    add_task(team, "mine")
    project.write({"other.py": "uncommitted\n"})
    model.on(of_branch, FINDING, ship())
    model.on(of_fix, ship(), repeat=True)
    mend_ci = call("Bash", command="rm broken") + submit("Mend both")
    model.on(teammate("It divides by zero."), *edit("it", "x = 2\n"), mend_ci)
    result = json.loads(fix(project, expect=0).stdout)
    assert (result["verdict"], result["findings"]) == ("SHIP", [])
    assert result["fix"]["commits"] == project.git("rev-list", f"{tip}..HEAD").split()
    assert project.git("diff", "--name-only", tip, "HEAD").split() == ["app.py", "broken"]
    assert (project.root / "app.py").read_text() == "x = 2\n"
    assert (project.root / "other.py").read_text() == "uncommitted\n"
    assert project.git("rev-parse", "main") == main
    assert team.board.get("mine").status == "pending"
    assert not any("PLANTED" in request.system for request in model.requests)
    assert not any("PLANTED" in str(r.body) for r in model.requests if of_fix(r))


@pytest.mark.slow
def test_max_rounds_caps_the_fixes_and_the_base_stays(project, model):
    project.commit({CONFIG: SETTINGS + "max_rounds = 2\n"})
    project.commit({"app.py": "x = 1 / 0\n"})
    model.on(of_branch, FINDING, repeat=True)
    model.on(of_fix, ship(), repeat=True)
    model.on(teammate(), *edit("one", "a = 1 / 0\n"), *edit("two", "b = 1 / 0\n"))
    result = json.loads(fix(project, "--base", "HEAD~1", expect=1).stdout)
    assert (result["verdict"], len(result["fix"]["commits"])) == ("FIX FIRST", 2)
    assert "max_rounds" in result["fix"]["reason"]


@pytest.mark.slow
def test_a_second_start_takes_up_the_same_task(project, branch, model):
    model.on(of_branch, lambda r: ship() if "x = 2" in r.first_message else FINDING, repeat=True)
    model.on(of_fix, ship())
    model.on(lead(), say("Noted."), repeat=True)
    model.on(teammate(), call("GiveUp", reason="Not today."), *edit("it", "x = 2\n"))
    assert "Not today." in json.loads(fix(project, expect=1).stdout)["fix"]["reason"]
    assert project.git("rev-parse", "HEAD") == branch
    team = json.loads(fix(project, expect=0).stdout)["fix"]["team"]
    assert [task.status for task in Team(project.root, team).board.tasks().values()] == [
        "completed"
    ]


@pytest.mark.slow
async def test_minor_findings_are_mended_once_and_dismissed_ones_never(project, branch, model):
    project.commit({"other.py": "y = eval(text)\n"})
    minor = finding("app.py", "x = ", "The name is vague.", "minor")
    model.on(of_branch, verdict(minor, finding("other.py", "eval(text)", "It runs input.")))
    blocker = (await Team(project.root).review()).findings[0]
    await review_checkout(
        project.repo, Selection(), Overrides(), None, ReviewFeedback(dismiss=[blocker.id])
    )
    model.on(of_branch, verdict(minor, name="SHIP"), repeat=True)
    model.on(of_fix, ship())
    model.on(teammate("The name is vague."), *edit("it", "x = 2\n"))
    result = json.loads(fix(project, expect=0).stdout)
    assert [len(result["findings"]), len(result["fix"]["commits"])] == [1, 1]
    assert not any("It runs input." in r.text for r in model.requests if teammate()(r))


def test_a_spent_budget_starts_no_teammate(project, branch, model):
    model.on(of_branch, FINDING)
    result = json.loads(fix(project, "--budget", "0.000001", expect=1).stdout)
    assert ("budget" in result["fix"]["reason"], result["fix"]["commits"]) == (True, [])


@pytest.mark.parametrize(("reply", "code"), [(ship(), 0), (say("No idea."), 3)])
def test_without_findings_no_teammate_starts(project, branch, model, reply, code):
    model.on(of_branch, reply, repeat=True)
    assert json.loads(fix(project, expect=code).stdout)["fix"]["commits"] == []
    assert project.git("rev-parse", "HEAD") == branch


def test_uncommitted_edits_to_a_file_with_a_finding_stop_it(project, branch, model):
    project.write({"app.py": "mine\n"})
    model.on(of_branch, FINDING)
    assert "app.py has uncommitted edits" in fix(project, expect=2).stderr
    assert (project.root / "app.py").read_text() == "mine\n"


def test_bad_usage_calls_no_model(project, branch, model):
    assert "--yes" in project.gitteam("review", "--fix", expect=2).stderr
    assert "local branch" in fix(project, "main..HEAD", expect=2).stderr
    assert "--staged" in fix(project, "--staged", expect=2).stderr
    project.git("switch", "-q", "--detach")
    assert "detached" in fix(project, expect=2).stderr
    assert not model.requests
