import random

import pytest

from gitteam.errors import GitteamError
from gitteam.roles.parse import parse_role
from gitteam.roles.role import Role

EVERY_FIELD = """\
---
name: migrator
description: Writes schema migrations.
mode: local
tools: Read, Edit, Bash(git diff:*)
disallowedTools: [Write]
model: opus
effort: high
permissionMode: plan
maxTurns: 12
scope: db/**, *.{sql,ddl}
skills:
  - sql
mcpServers:
  - github
  - database: {command: db-server, args: [--port, 5432]}
hooks:
  PreToolUse: [{command: ./check.sh}]
memory: project
background: true
isolation: worktree
color: red
initialPrompt: Read the schema first.
agent: acp
command: my-agent --acp
somethingNew: ignored
---
You write migrations.

---
Carefully.
"""


def parsed(lines):
    return parse_role(f"---\nname: a\ndescription: b\n{lines}\n---\nPrompt.\n", "a.md")


def test_every_field_is_read():
    result = parse_role(EVERY_FIELD, "m.md")
    assert result.problems == []
    assert result.role == Role(
        name="migrator",
        description="Writes schema migrations.",
        prompt="You write migrations.\n\n---\nCarefully.",
        source="m.md",
        mode="local",
        tools=("Read", "Edit", "Bash(git diff:*)"),
        disallowed_tools=("Write",),
        model="opus",
        effort="high",
        permission_mode="plan",
        max_turns=12,
        scope=("db/**", "*.{sql,ddl}"),
        skills=("sql",),
        mcp_servers={
            "github": {},
            "database": {"command": "db-server", "args": ["--port", "5432"]},
        },
        hooks={"PreToolUse": [{"command": "./check.sh"}]},
        memory="project",
        background=True,
        isolation="worktree",
        color="red",
        initial_prompt="Read the schema first.",
        agent="acp",
        command="my-agent --acp",
    )


@pytest.mark.parametrize(
    "saved",
    [
        EVERY_FIELD.replace("\n", "\r\n"),
        EVERY_FIELD.replace("\n", "\r"),
        "\n\n" + EVERY_FIELD,
        EVERY_FIELD.replace("---\n", "---  \n", 2),
        EVERY_FIELD.rstrip(),
        EVERY_FIELD.replace("somethingNew: ignored", "note: not: yaml"),
        EVERY_FIELD.replace("tools:", "Tools:").replace("maxTurns", "max_turns"),
    ],
    ids=[
        "crlf",
        "cr",
        "blank lines",
        "blanks after fences",
        "no final newline",
        "not yaml",
        "keys",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert parse_role(saved, "m.md") == parse_role(EVERY_FIELD, "m.md")


def test_a_description_may_hold_colons_and_run_on_into_examples():
    role = parse_role(
        "---\nname: helper\ndescription: Use it when: stuck. Examples:\\n<example>\n"
        'Context: a build fails\nuser: "Help"\nassistant: "On it: now"\n</example>\n'
        "version: 2\ntools: Read\n---\nPrompt",
        "h.md",
    ).role
    assert role.description == (
        "Use it when: stuck. Examples:\n<example>\nContext: a build fails\n"
        'user: "Help"\nassistant: "On it: now"\n</example>'
    )
    assert role.tools == ("Read",)


@pytest.mark.parametrize(
    ("written", "tools"),
    [
        ("", None),
        ("tools:", None),
        ("tools: *", None),
        ('tools: ["*"]', None),
        ("tools: []", ()),
        ("tools: Read Grep Bash(git log:*)", ("Read", "Grep", "Bash(git log:*)")),
        (
            "tools: MultiEdit, Edit, Task, Send Message, LS",
            ("Edit", "Agent", "SendMessage", "Glob"),
        ),
        ("tools: read, TodoWrite, web_search,", ("Read", "WebSearch")),
        ("tools: Task(explore, plan), mcp__db__query", ("Agent(explore, plan)", "mcp__db__query")),
        ("tools: [Read, Bash(npm test: *)]", ("Read", "Bash(npm test: *)")),
        ("tools:\n- Read\n- Bash(npm test: *)", ("Read", "Bash(npm test: *)")),
        ("tools:\n\t- Read\n\t- Grep", ("Read", "Grep")),
    ],
)
def test_tool_lists_map_to_canonical_names(written, tools):
    result = parsed(written)
    assert (result.role.tools, result.problems) == (tools, [])


def test_an_unknown_tool_is_named_and_grants_nothing():
    result = parsed("tools: Baash")
    assert result.role.tools == ()
    assert result.problems == ["gitteam has no tool called `Baash`. Did you mean `Bash`?"]


def test_a_field_that_makes_no_sense_is_named_and_the_role_still_loads():
    result = parsed("maxTurns: many\nmemory: forever\nmodel: inherit")
    assert (result.role.max_turns, result.role.memory, result.role.model) == (None, None, None)
    assert [problem.split()[0] for problem in result.problems] == ["`maxTurns`", "`memory`"]


def test_a_limit_that_cannot_be_read_is_never_dropped():
    with pytest.raises(GitteamError, match="`scope` should be a list"):
        parsed("scope:\n  write: docs")


@pytest.mark.parametrize(
    ("written", "name"), [("404", "404"), ("Señor API Tester", "Senor-API-Tester"), ("../x", "x")]
)
def test_names_are_made_safe_as_folder_names(written, name):
    assert parse_role(f"---\nname: {written}\ndescription: d\n---\n", "a.md").role.name == name


def test_damaged_files_load_or_give_a_clear_error():
    rng = random.Random(7)
    loaded = 0
    for _ in range(300):
        text = list(EVERY_FIELD)
        for _ in range(4):
            text[rng.randrange(len(text))] = rng.choice("\n:-[]{}'\"#*&!|>\t\0 ")
        try:
            if parse_role("".join(text), "m.md").role.name:
                loaded += 1
        except GitteamError as error:
            assert error.fix
    assert loaded > 150
