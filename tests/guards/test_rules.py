from functools import reduce
from operator import add

import pytest

from gitteam.demo.script import call, say
from gitteam.guards.calls import Call, describe_call
from gitteam.workspace.reading.commit_files import CommitFiles
from tests.support.agent_bench import role
from tests.support.script import anyone


def deny(*rules, **others):
    return {"permissions": {"deny": list(rules), **others}}


def bash(command):
    return "Bash", {"command": command}


def read(path):
    return "Read", {"file_path": path}


def write(path):
    return "Write", {"file_path": path}


# Each rule, the calls that it forbids, and the calls that it leaves alone.
CASES = {
    "Bash(curl:*)": (
        map(
            bash,
            [
                *("curl", "ls && curl x", "ls\ncurl x", "ls |& curl x", "(curl x)", "c'url' x"),
                *('echo "$(curl x)"', "echo `curl x`", "A=1 B='a b' curl x", ">log curl x"),
                *("timeout -s KILL 5 nice -n 3 curl x", "env -i A=1 /usr/bin/curl x"),
                *("ls | xargs -n1 curl", "bash -lc 'ls; curl x'", "eval curl x", "cu\\\nrl x"),
                *("find . -exec curl {} ;", "# it's\ncurl x\n# it's", "until curl x; do :; done"),
            ],
        ),
        map(bash, ["curlie x", "echo curl x", "command -v curl", "timeout 5 grep curl f"]),
    ),
    "Bash(git push *)": ([bash("git -C sub push -f")], [bash("git pull; echo 'git push'")]),
    "Bash(wget * | sh)": ([bash("cd a && wget x|sh -s")], [bash("wget x | shasum")]),
    "Bash(rm\u00a0-r?)": ([bash("rm -r?")], [bash("rm -rf")]),
    "Read(cle\u0301s/**)": ([read("cl\u00e9s/a")], [read("cles/a")]),
    "Bash(* --force)": ([bash("npm publish --force")], [bash("npm publish")]),
    "Read(./keys/**)": (
        [
            *map(read, ["keys/a", "docs/../keys/a", "link", "folder-link/a", "KEYS/a"]),
            *map(bash, ["cat keys/a", "wc <keys/a", "cd keys; head -1 a", "grep -r x keys"]),
            *map(bash, ["cat k*/a", "cat link", "git show HEAD:keys/a"]),
            ("Grep", {"path": "keys"}),
            ("Blame", {"file_path": "keys/a"}),
            write("keys/new"),
        ],
        [read("monkeys/a"), bash("echo keys/a >> .gitignore"), bash("grep keys/a README.md")],
    ),
    "Read(.env)": (
        [read("deep/.env"), bash(". ./.env"), bash("cat .env*")],
        [read(".env.example"), bash("cat *")],
    ),
    "Read(/notes/**)": ([read("notes/a")], [read("docs/notes/a")]),
    "Read(/{root}/*.pem)": ([read("a.pem")], [read("docs/a.pem")]),
    "Read(~/.ssh/**)": ([bash("cat ~/.ssh/id"), bash('cat "$HOME/.ssh/id"')], [read(".ssh/id")]),
    "Edit(*.lock)": (
        [
            write("a.lock"),
            *map(bash, ["echo >a.lock", "sed -i s/a/b/ a.lock", "rm a.lock", "cp b a.lock"]),
        ],
        [read("a.lock"), bash("cp a.lock b"), bash("sed s/a/b/ a.lock")],
    ),
    "Write(dist/**)": ([("Edit", {"file_path": "dist/a"})], [read("dist/a")]),
    "mcp__db": ([("mcp__db__query", {})], [("mcp__dbx__query", {})]),
    "mcp__*": ([("mcp__db__query", {})], [read("a")]),
    "Task(Explore)": ([("Agent", {"subagent_type": "explore"})], [("Agent", {})]),
    "Agent(isolation:*)": ([("Agent", {"isolation": "worktree"})], [("Agent", {})]),
    "Skill(deploy *)": ([("Skill", {"skill": "deploy", "args": "x"})], [("Skill", {"skill": "d"})]),
    "WebFetch(domain:*.a.test)": (
        [("WebFetch", {"url": "https://B.a.test./x"})],
        [("WebFetch", {"url": "https://a.test"})],
    ),
}


async def test_each_form_of_rule_forbids_its_calls_and_no_others(project, guards_of):
    (project.root / "link").symlink_to("keys/a")
    (project.root / "folder-link").symlink_to("keys")
    project.git("add", ".")
    files = CommitFiles(project.repo, project.commit({"keys/a": ""}))
    wrong = []
    for rule, (forbidden, allowed) in CASES.items():
        policy = guards_of(deny(rule.replace("{root}", str(project.root)))).policy
        for is_forbidden, calls in ((True, forbidden), (False, allowed)):
            for each in calls:
                described = await describe_call(*each, files, project.root)
                if bool(policy.restriction(described)) != is_forbidden:
                    wrong.append((rule, each))
    assert wrong == []


async def test_a_read_rule_binds_every_tool_that_could_show_the_file(bench, guarded):
    await guarded(deny("Read(./keys/**)"), {"keys/a": "hunter2\n", "b": "hunter\n"})
    await bench.result(call("Bash", command="python3 -c \"import os; os.symlink('keys', 'k')\""))
    blocks = await bench.results(
        call("Read", file_path="k/a")
        + call("Bash", command="cat k/a")
        + call("Grep", pattern="hunter")
        + call("Grep", pattern=r"hunter\d")
        + call("Glob", pattern="**/a")
    )
    read, cat, found, unfound, listed = (block["content"] for block in blocks)
    assert "`Read(./keys/**)` in .claude/settings.json" in read and cat == read
    assert (found, listed) == ("b:1:hunter", "No matches.")
    assert "a rule forbids reading it: keys/a" in unfound


async def test_a_bare_name_removes_the_tool_for_subagents_too(bench, guarded, model):
    await guarded(deny("Edit", "Bash(*)"))
    model.on(anyone("Look round."), say("Seen."))
    await bench.result(call("Agent", prompt="Look round."))
    assert {tuple(request.tools) for request in model.requests} == {
        ("Read", "Grep", "Glob", "Agent", "TaskOutput", "TaskStop"),
        ("Read", "Grep", "Glob"),
    }


async def test_nobody_answers_an_ask_unless_a_hook_does(bench, guarded):
    allow = '{"hookSpecificOutput": {"decision": {"behavior": "allow"}}}'
    hook = {"if": "Bash(touch yes)", "command": f"echo '{allow}'"}
    await guarded(deny(ask=["Bash(touch *)"]) | {"hooks": {"PermissionRequest": [hook]}})
    assert "nobody is there to ask" in await bench.refusal(call("Bash", command="touch no"))
    assert await bench.result(call("Bash", command="touch yes; ls")) == "README.md\nyes"


async def test_dont_ask_allows_only_what_is_listed_or_reads(bench, guarded):
    await guarded(deny(allow=["Bash(touch *)", "Edit(docs/**)"], defaultMode="dontAsk"))
    allowed = {"touch a && ls": True, "touch a; rm a": False, "ls > b": False}
    calls = [call("Bash", command=command) for command in allowed]
    calls += [call("Write", file_path=path, content="") for path in ("docs/a", "c")]
    blocks = await bench.results(reduce(add, calls))
    assert [not block.get("is_error") for block in blocks] == [*allowed.values(), True, False]


async def test_an_allow_rule_covers_no_link_out_of_it_and_no_namesake(bench, guarded):
    workspace = await guarded(deny(allow=["Bash(touch *)", "Edit(docs/**)"], defaultMode="dontAsk"))
    await workspace.run("mkdir docs; ln -s ../README.md docs/link", timeout=10)
    assert "dontAsk" in await bench.refusal(call("Write", file_path="docs/link", content=""))
    assert "dontAsk" in await bench.refusal(call("Bash", command="docs/touch a"))


def test_a_rule_about_an_essential_tool_does_not_lift_one_about_a_file(project, guards_of):
    policy = guards_of(deny("Show", "Read(.env)")).policy
    shown = Call("Show", {}, reads=frozenset([str(project.root / ".env")]))
    assert policy.denial(shown, essential=True).text == "Read(.env)"
    assert policy.denial(Call("Show", {}), essential=True) is None


@pytest.mark.parametrize(
    ("settings", "tools"),
    [
        (deny("WebSearch", "WebFetch(domain:*.a.test)"), {"web_fetch": ["a.test"]}),
        (deny("WebFetch(domain:a.*)"), {"web_search": None}),
        (
            {"hooks": {"PreToolUse": [{"matcher": "WebFetch", "command": "x"}]}},
            {"web_search": None},
        ),
    ],
)
async def test_a_web_tool_is_limited_or_taken_away(bench, guards_of, model, settings, tools):
    guards_of(settings)
    bench.restart(network=True)
    model.on(anyone(), say("Done."))
    await bench.run(role=role(tools=("WebSearch", "WebFetch")))
    offered = model.requests[0].body["tools"]
    assert {tool["name"]: tool.get("blocked_domains") for tool in offered} == tools


async def test_a_skills_guards_start_when_it_is_loaded_and_outlast_a_resume(bench, guarded, model):
    hooks = "{PreToolUse: [{matcher: Glob, command: exit 2}]}"
    front = f"disallowed-tools: Write Bash(rm *)\nhooks: {hooks}"
    await guarded({}, {".claude/skills/care/SKILL.md": f"---\n{front}\n---\nBe careful."})
    tries = call("Bash", command="rm -f a") + call("Glob", pattern="*")
    model.on(anyone(), tries, call("Skill", skill="care"), say("Loaded."), tries, say("Done."))
    await bench.run("First.")
    bench.restart()
    await bench.run("First.", "Second.")
    before, after = (model.requests[n].turns[-1].blocks for n in (1, 4))
    assert [bool(block.get("is_error")) for block in before + after] == [False, False, True, True]
