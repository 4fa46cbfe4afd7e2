import json
from dataclasses import replace

import pytest

from gitteam.agent.tools.permissions import Permissions
from gitteam.demo.script import call, say
from gitteam.errors import GitteamError
from gitteam.events import Notice
from tests.support.agent_bench import FINISH, role
from tests.support.script import anyone


def may_run(command, **fields):
    try:
        Permissions((role(**fields),)).check("Bash", {"command": command}, "/repo")
    except GitteamError:
        return False
    return True


LISTED = ("Bash(git diff:*)", "Bash(git log *)", "Bash(npm test)", "Bash(ls*)")


@pytest.mark.parametrize(
    "command",
    [
        "git diff",
        "git  diff HEAD~1 -- 'a;b' \"c|d\"",
        "git log -3 2>&1 && npm test >/dev/null",
        "git log --format='%h $(x)' | lsof",
        "git diff a#b",
    ],
)
def test_a_listed_command_is_allowed(command):
    assert may_run(command, tools=LISTED)


@pytest.mark.parametrize(
    "command",
    [
        "git difftool",
        "npm test --update",
        "git diff; rm x",
        "git diff\nrm x",
        "git diff & rm x",
        "git diff | sh",
        "git diff > ls",
        "git diff >&2x",
        "git diff $(ls)",
        'git diff "$(rm x)"',
        "git diff `ls`",
        "git diff <(ls)",
        "git diff # it's\nrm x # it's",
        "git diff $'\\''; rm x; ls ''",
        "GIT_EXTERNAL_DIFF=./x git diff",
    ],
)
def test_no_other_command_can_be_attached_to_a_listed_one(command):
    assert not may_run(command, tools=LISTED)


def test_a_denied_command_is_found_inside_others():
    denied = {"disallowed_tools": ("Bash(git push:*)",)}
    for command in ("git push", "make && X=1 git 'push' -f", "echo $(git push)", "{ git push; }"):
        assert not may_run(command, **denied)
    assert may_run("echo 'git push' > notes; git pull", **denied)


async def test_a_role_has_only_its_own_tools_and_the_essential_ones(bench, model):
    await bench.open_workspace()
    optional = replace(FINISH, name="Extra", essential=False)
    limited = role(tools=("Read", "Bash(ls:*)", "Write"), disallowed_tools=("Write", "Finish"))
    fields = {"role": limited, "tools": [FINISH, optional]}
    assert "no tool `Write`" in await bench.refusal(
        call("Write", file_path="a", content=""), **fields
    )
    assert model.requests[0].tools == ["Read", "Bash", "Finish"]
    assert "ls:*" in await bench.refusal(call("Bash", command="touch a"), **fields)
    assert await bench.result(call("Bash", command="ls"), **fields) == "README.md"


async def test_write_scope_and_path_patterns_hold_however_a_path_is_spelled(bench):
    root = (await bench.open_workspace({"keys/a": "x"})).root
    writer = role(scope=("docs/", "*.md"), disallowed_tools=("Read(./keys/**)",))
    paths = {"docs/a.txt": True, f"{root}/b.md": True, "docs/../a.py": False, f"{root}/c": False}
    calls = sum((call("Write", file_path=path, content="") for path in paths), say(""))
    blocks = await bench.results(calls, role=writer)
    assert [not block.get("is_error") for block in blocks] == list(paths.values())
    assert "keys/a" in await bench.refusal(call("Read", file_path="docs/../keys/a"), role=writer)


async def test_web_tools_need_both_the_role_and_the_network(bench, model):
    model.on(anyone(), say("Done."), repeat=True)
    researcher = role(tools=("WebSearch", "WebFetch(domain:docs.python.org)"))
    await bench.run(role=researcher, conversation="a")
    assert "grant `network`" in bench.events(Notice)[0].text
    bench.restart(network=True)
    await bench.run(conversation="b")
    await bench.run(role=researcher, conversation="c")
    web = [[tool for tool in r.tools if tool.startswith("web_")] for r in model.requests]
    assert web == [[], [], ["web_search", "web_fetch"]]
    assert model.requests[2].body["tools"][1]["allowed_domains"] == ["docs.python.org"]


async def test_the_initial_prompt_comes_first_and_once(bench, model):
    model.on(anyone(), say("Done."), repeat=True)
    for prompts in (["A."], ["A.", "B."]):
        await bench.run(*prompts, role=role(initial_prompt="Warm up."))
    assert model.requests[1].text == "Warm up.\nA.\nDone.\nB."


def hook(event, matcher, command):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}


async def test_a_hook_blocks_a_call_before_it_runs_or_objects_after(bench, project):
    hooks = hook("PreToolUse", "Write", "! grep -q secret || { echo No secrets. >&2; exit 2; }")
    project.write({".claude/settings.json": json.dumps({"hooks": hooks})})
    workspace = await bench.open_workspace()
    bench.restart()
    assert "No secrets." in await bench.refusal(call("Write", file_path="secret", content=""))
    assert await workspace.glob("secret") == []
    linted = role(hooks=hook("PostToolUse", "Write|Edit", "cat > seen; echo Lint it.; exit 2"))
    assert "Lint it." in await bench.result(call("Write", file_path="a", content="b"), role=linted)
    seen = json.loads(await workspace.read("seen"))
    assert (seen["tool_name"], seen["tool_input"]["content"]) == ("Write", "b")
    assert seen["tool_response"]["success"] and seen["tool_use_id"]


async def test_hooks_also_guard_an_agent_that_has_no_workspace(bench):
    guarded = {"role": role(hooks=hook("PreToolUse", "Read", "cat README.md; exit 2"))}
    read = call("Read", file_path="README.md")
    assert "no sandbox" in await bench.refusal(read, **guarded)
    await bench.open_workspace()
    assert "blocked this call: # Sample" in await bench.refusal(read, workspace=None, **guarded)
