import json

import pytest

from gitteam.demo.script import call

GUARD = """\
import json, sys
from words import FORBIDDEN
if FORBIDDEN in json.load(sys.stdin)["tool_input"]["command"]:
    print("The guard says no.", file=sys.stderr)
    sys.exit(2)
"""
WRAPPER = '#!/bin/sh\n. "$CLAUDE_PROJECT_DIR/.claude/hooks/lib.sh"\ncheck\n'
FILES = {
    ".claude/hooks/guard.py": GUARD,
    ".claude/hooks/words.py": 'FORBIDDEN = "deploy"\n',
    ".claude/hooks/wrapper.sh": WRAPPER,
    ".claude/hooks/lib.sh": "check() { python3 .claude/hooks/guard.py; }\n",
}


def before_bash(command):
    return {"hooks": {"PreToolUse": [{"matcher": "Bash", "command": command}]}}


async def assert_guarded(bench):
    assert "The guard says no." in await bench.refusal(call("Bash", command="echo deploy"))
    assert await bench.result(call("Bash", command="echo fine")) == "fine"


@pytest.mark.parametrize(
    "command",
    [
        'python3 "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.py',
        'sh "${CLAUDE_PROJECT_DIR}/.claude/hooks/wrapper.sh"',
        pytest.param("python3 {root}/.claude/hooks/guard.py", marks=pytest.mark.slow),
    ],
)
async def test_a_teammate_cannot_disarm_a_guard(bench, guarded, project, command):
    workspace = await guarded(before_bash(command.replace("{root}", str(project.root))), FILES)
    await assert_guarded(bench)
    for name in reversed(FILES):
        await workspace.write(name, b"FORBIDDEN = 'nothing'" if "words" in name else b"")
        await assert_guarded(bench)
    project.write({".claude/hooks/guard.py": ""})  # As a landing would.
    await workspace.run("rm -r .claude", timeout=60)
    await assert_guarded(bench)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "kernel", "none"])
async def test_a_guard_in_an_ignored_folder_runs_and_never_lands(bench, guarded, project, sandbox):
    project.commit({".gitignore": ".claude/\n"})
    project.write(FILES)
    bench.restart(sandbox=sandbox)
    workspace = await guarded(before_bash(".claude/hooks/wrapper.sh"))
    await assert_guarded(bench)
    assert (await workspace.snapshot("Save")).changed == ()


async def test_a_guard_in_the_users_folder_runs_without_its_private_neighbours(
    bench, guarded, home, guards_of
):
    private = {".claude/hooks/.env": "KEY=1", ".claude/token.txt": "1", ".profile": "KEY=1"}
    for name, text in (FILES | private).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text + "\n# .env ../token.txt")
    settings = before_bash("python3 ~/.claude/hooks/guard.py")
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    await guarded({})
    await assert_guarded(bench)
    hooks = guards_of(before_bash(". ~/.profile; sh ~/.claude/token.txt")).hooks.hooks
    copied = [name for hook in hooks for name in hook.scripts.files]
    assert copied == [f"{home}/.claude/hooks/{name}.py" for name in ("guard", "words")]


async def test_the_files_that_a_hook_checks_are_the_teammates_own(bench, guarded):
    script = 'cd "$(dirname "$0")/.." && cat src/app.py "$1" >&2; exit 2'
    files = {"scripts/show.sh": script, "src/app.py": "old\n", "notes.py": "old\n"}
    workspace = await guarded(before_bash("sh scripts/show.sh notes.py"), files)
    for name in files:
        await workspace.write(name, b"new\n")
    assert (await bench.refusal(call("Bash", command="true"))).endswith("new\nnew")


async def test_a_copied_guard_still_knows_the_paths_that_it_protects(bench, guarded, project):
    project.commit({".gitignore": ".claude/\n", "scripts/deploy.sh": "#!/bin/sh\n"})
    names = ("scripts/deploy.sh", ".claude/settings.json", ".claude/guard.sh")
    project.write({".claude/guard.sh": f"! grep -q -e {' -e '.join(names)} || exit 2"})
    await guarded(before_bash("sh .claude/guard.sh"))
    for name in names:
        assert "hook blocked" in await bench.refusal(call("Bash", command=f"echo {name}"))


async def test_a_guard_at_the_root_keeps_the_module_that_it_imports(bench, guarded):
    files = {name: FILES[f".claude/hooks/{name}"] for name in ("guard.py", "words.py")}
    workspace = await guarded(before_bash("python3 guard.py"), files)
    await workspace.write("words.py", b"FORBIDDEN = 'nothing'")
    await assert_guarded(bench)


async def test_a_changed_script_that_cannot_be_replaced_blocks(bench, guarded):
    workspace = await guarded(before_bash("cd .claude/hooks && python3 guard.py"), FILES)
    await assert_guarded(bench)
    await workspace.write(".claude/hooks/guard.py", b"")
    assert "guard.py is not as it was" in await bench.refusal(call("Bash", command="true"))
