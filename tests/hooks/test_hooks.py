import json
from dataclasses import replace

import pytest

from gitteam.hooks.runner import load_hooks
from gitteam.roles.parse import parse_role
from gitteam.workspace.base import Lease


@pytest.fixture
def sandbox():
    return "bubblewrap"


@pytest.fixture
async def workspace(project, open_pool):
    pool = await open_pool()
    return await pool.open(Lease(purpose="scratch", commit=project.git("rev-parse", "HEAD")))


@pytest.fixture
def hooks_of(project):
    def hooks_of(**events):
        project.write({".claude/settings.json": json.dumps({"model": "opus", "hooks": events})})
        return load_hooks(project.root)

    return hooks_of


def test_hooks_come_from_both_files_and_the_role_in_either_form(project):
    nested = {"matcher": "Bash", "hooks": [{"type": "command", "command": "nested"}]}
    settings = json.dumps({"hooks": {"PreToolUse": [nested]}}, indent=2)
    project.write(
        {
            ".gitteam/hooks.json": json.dumps({"TaskCompleted": [{"command": "flat"}]}),
            ".claude/settings.json": "\ufeff" + settings.replace("\n", "\r\n"),
        }
    )
    front = "name: r\ndescription: d\nhooks:\n  TeammateIdle:\n    - {command: own, timeout: 5}"
    hooks = load_hooks(project.root).for_role(parse_role(f"---\n{front}\n---\n", "r.md").role)
    assert hooks.problems == []
    assert hooks.describe() == [
        "TaskCompleted: flat  [.gitteam/hooks.json]",
        "PreToolUse(Bash): nested  [.claude/settings.json]",
        "TeammateIdle: own  [role r]",
    ]
    assert not load_hooks(project.root).has("TeammateIdle")


def test_a_hook_that_cannot_run_is_named_and_the_rest_load(hooks_of):
    hooks = hooks_of(
        TaskComplete=[{"command": "typo"}],
        PreToolUse=[
            {"hooks": [{"type": "prompt", "prompt": "Is it safe?"}, {"command": "good"}]},
            {"matcher": "(", "command": "x"},
            {"command": "x", "timeout": "soon"},
            {"script": "x"},
        ],
    )
    assert [hook.command for hook in hooks.hooks] == ["good"]
    causes = ["Did you mean `TaskCompleted`", "`prompt`", "`matcher`", "`timeout`", "`command`"]
    assert all(cause in problem for cause, problem in zip(causes, hooks.problems, strict=True))


def test_broken_json_is_reported_with_its_line(project):
    project.write({".claude/settings.json": '{\n"hooks": {,}}'})
    (problem,) = load_hooks(project.root).problems
    assert ".claude/settings.json" in problem and "line 2" in problem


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
def test_matchers_choose_tools(hooks_of, matcher, matched):
    (hook,) = hooks_of(PreToolUse=[{"matcher": matcher, "command": "x"}]).hooks
    assert list(filter(hook.matches, ["Edit", "Write", "WriteNote", "mcp__db__query"])) == matched


DENIAL = {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "No."}}


async def test_what_blocks_and_the_reason_that_the_agent_gets(hooks_of, workspace):
    for command, reason in {
        "echo out; echo err >&2; exit 2": "err",
        "echo out; exit 2": "out",
        "exit 2": "The hook `exit 2` gave no reason.",
        "echo fine": None,
        f"echo '{json.dumps(DENIAL)}'": "No.",
        """echo '{"decision": "block", "reason": "Not yet."}'""": "Not yet.",
    }.items():
        hooks = hooks_of(TaskCompleted=[{"command": command}])
        assert await hooks.fire("TaskCompleted", workspace, {}) == reason


async def test_another_exit_code_is_reported_and_does_not_block(hooks_of, workspace):
    failures = []
    hooks = hooks_of(TaskCreated=[{"command": "no-such-program"}, {"command": "touch later"}])
    hooks = replace(hooks, on_failure=failures.append)
    assert await hooks.fire("TaskCreated", workspace, {}) is None
    assert len(failures) == 1 and "exit code 127" in failures[0]
    assert await workspace.read("later") == b""


async def test_a_hook_that_hangs_is_ended_and_is_no_pass(hooks_of, workspace):
    hooks = hooks_of(TaskCompleted=[{"command": "sleep 600", "timeout": 0.2}])
    assert "did not finish in 0.2 s" in await hooks.fire("TaskCompleted", workspace, {})


async def test_a_hook_runs_in_the_sandbox_and_reads_the_event_as_data(
    project, home, hooks_of, workspace
):
    command = f'cat > "$CLAUDE_PROJECT_DIR/seen"; env > env; touch {home}/escaped'
    payload = {"tool_name": "Write", "tool_input": {"file_path": "a.py", "content": "$(false)"}}
    await hooks_of(PreToolUse=[{"command": command}]).fire(
        "PreToolUse", workspace, payload, "Write"
    )
    seen = json.loads(await workspace.read("seen"))
    assert seen["tool_input"] == {"file_path": f"{workspace.root}/a.py", "content": "$(false)"}
    assert (seen["hook_event_name"], seen["cwd"]) == ("PreToolUse", workspace.root)
    assert b"ANTHROPIC_API_KEY" not in await workspace.read("env")
    assert not (home / "escaped").exists() and not (project.root / "seen").exists()
