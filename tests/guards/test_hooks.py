import json
from dataclasses import replace

import pytest

from gitteam.demo.script import call, say
from gitteam.errors import GitteamError
from gitteam.events import Notice
from gitteam.roles.parse import parse_role
from tests.support.agent_bench import FINISH, role
from tests.support.script import anyone


def on(event, *hooks, matcher=""):
    entries = [{"command": hook} if isinstance(hook, str) else hook for hook in hooks]
    return {"hooks": {event: [{"matcher": matcher, "hooks": entries}]}}


def printing(**answer):
    return {"command": "echo", "args": [json.dumps(answer)]}


def specific(**fields):
    return printing(hookSpecificOutput=fields)


def test_hooks_come_from_both_files_and_the_role_in_either_form(project, guards_of):
    project.write({".gitteam/hooks.json": json.dumps({"TaskCompleted": [{"command": "flat"}]})})
    front = "name: r\ndescription: d\nhooks:\n  TeammateIdle:\n    - {command: own, timeout: 5}"
    guards = guards_of(on("PreToolUse", "nested", matcher="Bash"))
    hooks = guards.for_role(parse_role(f"---\n{front}\n---\n", "r.md").role).hooks.hooks
    assert list(map(str, hooks)) == [
        "TaskCompleted: flat  [.gitteam/hooks.json]",
        "PreToolUse(Bash): nested  [.claude/settings.json]",
        "TeammateIdle: own  [role r]",
    ]


def test_a_misspelt_event_or_field_is_pointed_out(guards_of):
    hooks = {"TaskComplete": ["a"], "SessionEnd": ["b"], "Stop": [{"command": "c", "arg": []}]}
    rules = {"deny": ["Raed(.env)", "NotebookEdit", "TaskStop", "Bash*"]}
    event, field, rule = guards_of({"hooks": hooks, "permissions": rules}).problems
    assert "Did you mean `Read`" in rule
    assert "Did you mean `TaskCompleted`" in event and "unknown field `arg`" in field


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ({"type": "prompt", "prompt": "Is it safe?"}, "`prompt`"),
        ({"type": "http", "url": "http://localhost/check"}, "`http`"),
        ({"matcher": "(", "command": "x"}, "`matcher`"),
        ({"command": "x", "timeout": "soon"}, "`timeout`"),
        ({"command": "x", "shell": "powershell"}, "`shell`"),
        ({"command": "x", "if": "Bash(x"}, "`if`"),
        ({"script": "x"}, "`command`"),
        ({"command": "python3 missing.py"}, "missing.py does not exist"),
        ({"command": '"$CLAUDE_PROJECT_DIR"/.claude/hooks/gone'}, "hooks/gone does not exist"),
    ],
)
def test_a_guard_that_cannot_run_stops_the_run_unless_it_is_skipped(guards_of, hook, cause):
    with pytest.raises(GitteamError, match=rf"(?s)\.claude/settings\.json.*{cause}.*skip_guards"):
        guards_of({"hooks": {"PreToolUse": [hook]}}).check_hooks()
    assert guards_of(skip_guards=("PreToolUse",)).hooks.hooks == ()
    guards_of({"hooks": {"PostToolUse": [hook], "Notification": [hook]}}).check_hooks()


@pytest.mark.parametrize(
    ("matcher", "matched"),
    [
        ("", ["Edit", "Write", "WriteNote", "mcp__db__query"]),
        ("*", ["Edit", "Write", "WriteNote", "mcp__db__query"]),
        ("Write", ["Write"]),
        ("MultiEdit|Write", ["Edit", "Write"]),
        ("mcp__db__.*", ["mcp__db__query"]),
    ],
)
def test_matchers_choose_tools(guards_of, matcher, matched):
    (hook,) = guards_of(on("PreToolUse", "x", matcher=matcher)).hooks.hooks
    assert list(filter(hook.matches, ["Edit", "Write", "WriteNote", "mcp__db__query"])) == matched


DENIAL = specific(permissionDecision="deny", permissionDecisionReason="No.")
ANSWERS = [
    ("echo out; echo err >&2; exit 2", "err"),
    ("echo out; exit 2", "out"),
    ("exit 2", "gave no reason"),
    (DENIAL, "No."),
    (f"echo '{DENIAL['args'][0]}'; exit 1", "No."),
    (specific(permissionDecision="ask"), "nobody is there to ask"),
    (printing(decision="block", reason="Not yet."), "Not yet."),
    ("""echo '{"decision": "block",'""", "not valid JSON"),
    ({"command": "sleep 600", "timeout": 0.2}, "did not finish in 0.2 s"),
    ({"command": "exit 1", "onFailure": "block"}, "exit code 1"),
    ("no-such-guard", "no-such-guard"),
    ("no-such-parser; exit 0", "no-such-parser"),
    ("python3 -c 'import no_such_module'", "no_such_module"),
    ("echo fine", None),
    ("exit 1", None),
    ({"command": "exit 2", "async": True}, None),
    ("afplay /System/Library/Sounds/Glass.aiff", None),
    ("/opt/brew/bin/terminal-notifier -message Done", None),
    ("[ ! -f optional.sh ] || sh optional.sh", None),
]


async def test_what_blocks_and_the_reason_that_the_agent_gets(bench, guards_of):
    workspace = await bench.open_workspace()
    for hook, reason in ANSWERS:
        hooks = guards_of(on("PreToolUse", hook)).hooks
        refusal = (await hooks.run(list(hooks.hooks), workspace, {})).refusal
        assert reason in refusal if reason else refusal is None, hook


async def test_a_hook_runs_in_the_sandbox_and_reads_the_event_as_data(
    bench, guarded, project, home
):
    command = f'cat > "$CLAUDE_PROJECT_DIR/seen"; env > env; touch {home}/escaped'
    workspace = await guarded(on("PreToolUse", command) | {"env": {"LEVEL": "strict"}})
    await bench.result(call("Write", file_path="a.py", content="$(false)"))
    seen, env = json.loads(await workspace.read("seen")), await workspace.read("env")
    assert seen["tool_input"] == {"file_path": f"{workspace.root}/a.py", "content": "$(false)"}
    assert (seen["hook_event_name"], seen["cwd"]) == ("PreToolUse", workspace.root)
    assert b"ANTHROPIC_API_KEY" not in env and b"LEVEL=strict" in env
    assert not (home / "escaped").exists() and not (project.root / "seen").exists()


async def test_args_reach_the_program_as_they_are_and_if_limits_the_calls(bench, guarded):
    arguments = ["${CLAUDE_PROJECT_DIR}/my check.sh", "$HOME; it's"]
    hook = {"command": "sh", "args": arguments, "if": "Bash(npm publish *)"}
    await guarded(on("PreToolUse", hook), {"my check.sh": 'echo "$1" >&2; exit 2'})
    assert "$HOME; it's" in await bench.refusal(call("Bash", command="ls && A=1 npm publish"))
    await bench.result(call("Bash", command="echo npm publish $PWD"))


async def test_a_hook_can_change_a_call_and_its_result_but_not_past_a_rule(bench, guarded):
    before = [
        specific(updatedInput={"command": "echo new"}, additionalContext="Mind this.")
        | {"if": "Bash(echo old)"},
        specific(updatedInput={"command": "curl x"}) | {"if": "Bash(wget *)"},
    ]
    after = [specific(updatedToolOutput="Hidden.") | {"matcher": "Read"}]
    failed = [{"command": "grep -o 'Exit code 3' >&2; exit 2"}]
    hooks = {"PreToolUse": before, "PostToolUse": after, "PostToolUseFailure": failed}
    await guarded({"hooks": hooks, "permissions": {"deny": ["Bash(curl *)"]}})
    assert await bench.result(call("Bash", command="echo old")) == "new\n\nA hook adds: Mind this."
    assert "`Bash(curl *)`" in await bench.refusal(call("Bash", command="wget x"))
    assert await bench.result(call("Read", file_path="README.md")) == "Hidden."
    assert "objects: Exit code 3" in await bench.refusal(call("Bash", command="exit 3"))


@pytest.mark.parametrize(
    "settings",
    [
        on("PreToolUse", printing(**{"continue": False}, stopReason="Enough.")),
        on("PostToolUse", printing(**{"continue": False}, stopReason="Enough.")),
        on("PostToolBatch", "echo Enough.; exit 2"),
        on("UserPromptSubmit", "grep -q 'Do the job' && echo Enough. && exit 2"),
    ],
)
async def test_a_hook_can_stop_the_agent(bench, guarded, model, settings):
    await guarded(settings)
    if "UserPromptSubmit" not in settings["hooks"]:
        model.on(anyone(), call("Glob", pattern="*"))
    for _ in range(2):
        outcome = await bench.run()
        assert outcome.ending == "refusal" and "Enough." in outcome.text
    assert len(model.requests) <= 1


async def test_what_a_prompt_hook_prints_goes_in_with_the_prompt(bench, guarded, model):
    await guarded(on("UserPromptSubmit", "echo Today is Friday."))
    model.on(anyone(), say("Done."))
    await bench.run()
    assert model.requests[0].text == "Do the job.\nA hook adds: Today is Friday."


UNTIL_DONE = "test -f done || { echo Finish first. >&2; exit 2; }"


async def test_a_stop_hook_holds_back_a_submission(bench, guarded, model):
    await guarded(on("Stop", UNTIL_DONE))
    model.on(anyone(), call("Submit"), call("Bash", command="touch done"), call("Submit"))
    submit = replace(FINISH, name="Submit")
    assert (await bench.run(tools=[submit], must_call="Submit")).tool == "Submit"
    assert "Not submitted. A Stop hook says: Finish first." in model.requests[1].last_message


async def test_a_subagent_stop_hook_keeps_it_working_but_not_for_ever(bench, guarded, model):
    await guarded(on("SubagentStop", UNTIL_DONE, matcher="general-purpose"))
    model.on(anyone("Idle."), say("Done."), repeat=True)
    assert "objected 8 times" in await bench.refusal(call("Agent", prompt="Idle."))
    model.on(anyone("Work."), say("Early."), call("Bash", command="touch done"), say("Whole."))
    assert (await bench.result(call("Agent", prompt="Work."))).startswith("Whole.")


async def test_the_users_own_notifications_stop_nobody(bench, guarded, home):
    (home / ".claude").mkdir()
    events = ("Stop", "Notification", "SessionStart")
    hooks = {event: [{"command": "my-own-bell"}] for event in events}
    hooks["PermissionRequest"] = [{"command": "notify-send Waiting"}]
    (home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    await guarded({})
    bench.agents.check_guards([role()])
    for _ in range(2):
        await bench.result(call("Bash", command="touch a"))
    (warning,) = bench.events(Notice)
    assert "It restricts nothing" in warning.text
