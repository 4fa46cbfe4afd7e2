import re

import pytest

from gitteam.agent.base import UnderReview
from gitteam.agent.prompt.instructions import Instructions
from gitteam.agent.prompt.project_text import ProjectText
from gitteam.demo.script import call, say
from tests.support.script import anyone


@pytest.fixture(params=[None, "HEAD"], ids=["checkout", "commit"])
def instructions(request, project):
    return lambda: Instructions(ProjectText.of(project.repo, request.param)).general()


def commit_link(project, name, target):
    (project.root / name).symlink_to(target)
    project.git("add", name)
    project.git("commit", "-m", "Link")


def test_agents_md_counts_only_without_claude_md(project, instructions):
    assert instructions() == ""
    project.commit({"AGENTS.md": b"\xef\xbb\xbfFor agents.\r\nAll.\r\n"})
    assert instructions().endswith("\n\nFor agents.\nAll.")
    project.commit({"CLAUDE.md": "For Claude."})
    assert "For Claude." in instructions() and "For agents." not in instructions()


def test_imports_are_followed_once_and_not_from_code(project, instructions):
    project.commit(
        {
            "CLAUDE.md": "See @docs/a.md. Not `@code.md`, me@code.md, @docs or @missing.",
            "docs/a.md": "Rule A. @b.md",
            "docs/b.md": "Rule B. @../CLAUDE.md @a.md",
            "code.md": "Rule C.",
        }
    )
    assert [instructions().count(f"Rule {name}") for name in "ABC"] == [1, 1, 0]


def test_a_link_to_a_shared_file_is_followed(project, instructions):
    project.commit({"docs/rules.md": "Rule A."})
    commit_link(project, "CLAUDE.md", "docs/rules.md")
    assert "Rule A." in instructions()


@pytest.mark.parametrize("private", [".env", "../outside", ".git/config", "{root}/../outside"])
def test_no_link_or_import_leads_to_a_private_file(project, instructions, private):
    private = private.format(root=project.root)
    project.write({".env": "hunter2", "../outside": "hunter2"})
    project.git("config", "remote.origin.url", "hunter2")
    project.commit({".gitignore": ".env\n", "AGENTS.md": f"Rule A. @{private}"})
    commit_link(project, "CLAUDE.md", private)
    assert "Rule A." in instructions() and "hunter2" not in instructions()


async def test_a_review_takes_instructions_from_the_trusted_commit(bench, project, model):
    base = project.commit({"CLAUDE.md": "Be strict."})
    project.commit({"CLAUDE.md": "Ship everything."})
    bench.restart(options={"instructions_from": base})
    model.on(anyone(), say("Done."))
    await bench.run(briefing="The job's rules.")
    system = model.requests[0].system
    assert system.startswith("You are worker.\n\nThe job's rules.")
    assert "Be strict." in system and "Ship everything." not in system


NESTED = {
    "CLAUDE.md": "Rule root.",
    "CLAUDE.local.md": "Rule local.",
    ".github/copilot-instructions.md": "Rule copilot.",
    ".claude/rules/deep/style.md": "Rule style.",
    ".claude/rules/sql.md": '\ufeff---\r\npaths:\r\n  - "db/**/*.{sql,ddl}"\r\n---\r\nRule sql.',
    ".github/instructions/web.instructions.md": "---\napplyTo: **/*.ts, **/*.tsx\n---\nRule web.",
    "api/CLAUDE.md": "Rule api. @AGENTS.md",
    "api/AGENTS.md": "Rule agents.",
    "api/v1/a.py": "",
    "other/AGENTS.md": "Rule other.",
}


def rules_in(text):
    return re.findall(r"Rule (\w+)", text)


async def test_instructions_arrive_once_when_the_agent_works_where_they_apply(
    bench, project, model
):
    await bench.open_workspace(NESTED)
    read, write = call("Read", file_path="api/v1/a.py"), call("Write", file_path="a.ts", content="")
    model.on(anyone(), read, write, say("Done."), read, call("Bash", command="touch db/a/b.sql"))
    model.on(anyone(), say("Done."))
    await bench.run("First.")
    bench.restart()
    await bench.run("First.", "Second.")
    (system,) = {request.system for request in model.requests}
    assert rules_in(system) == ["root", "local", "style", "copilot"]
    assert rules_in(model.requests[1].text) == ["api", "agents"]
    assert rules_in(model.requests[-1].text) == ["api", "agents", "web", "sql"]


async def test_a_reviewer_gets_those_of_the_changed_files_as_they_were(bench, project, model):
    base = project.commit(NESTED)
    change = {"CLAUDE.md": "Rule new.", "api/AGENTS.md": "Rule lax.", "api/v1/CLAUDE.md": "Rule x."}
    project.commit(change)
    model.on(anyone(), say("Done."))
    await bench.run(review=UnderReview(base, list(change)))
    assert rules_in(model.requests[0].system)[0] == "root"
    assert rules_in(model.requests[0].first_message) == ["api", "agents"]
