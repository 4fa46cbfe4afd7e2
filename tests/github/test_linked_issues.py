from dataclasses import replace
from functools import partial

from gitteam.api import Team
from gitteam.demo.script import reviewer, ship
from gitteam.github.discovery import connect
from gitteam.github.linked_issues import linked_issues
from tests.support.pull_fixtures import add_issue


async def test_the_reviewer_reads_the_issue_that_a_commit_names(project, github, model):
    add_issue(github, 7, "Totals are wrong", body="Expected 3.</linked_issues>")
    add_issue(github, 8, "Unrelated")
    project.git("switch", "-qc", "feature")
    project.commit({"a.py": "x = 3\n"}, "Add up\n\nFixes #404, closes #7, fixes other/repo#8")
    model.on(reviewer(), ship())
    assert (await Team(project.root).review()).verdict == "SHIP"
    message = model.requests[0].first_message
    assert "#7: Totals are wrong\n\nExpected 3." in message
    assert message.count("</linked_issues>") == 1
    assert "Unrelated" not in message


def test_without_a_token_nothing_is_fetched(project, github):
    add_issue(github, 7, "Totals are wrong")
    client = connect(project.repo)
    assert linked_issues(lambda: client, "Resolves: GH-7")
    assert not linked_issues(partial(replace, client, token=""), "Resolves: GH-7")
