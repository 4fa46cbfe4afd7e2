import pytest

from gitteam.git.config import version
from gitteam.workspace.files.commit_hooks import find_hooks
from tests.support.project import need, use_git_for
from tests.support.workspaces import sh, task, under

both = under("bubblewrap", "kernel")
SIGN_OFF = "Signed-off-by: Ada L <ada@example.invalid>"


@pytest.fixture
def sandbox():
    return "bubblewrap"


@pytest.fixture(autouse=True)
def ada(project):
    project.git("config", "user.name", "Ada L")
    project.git("config", "user.email", "ada@example.invalid")


@pytest.fixture
def run_hooks(open_pool, project):
    """Adds a file in a new workspace, and returns what its hooks make of that."""

    async def run(command="echo work > a"):
        workspace = await (await open_pool()).open(task(project))
        await sh(workspace, command)
        result, message = await workspace.run_commit_hooks("Add a")
        return result, message, await workspace.snapshot(message)

    return run


def install(project, name, script):
    project.write({name: f"#!/bin/sh\n{script}\n"})
    (project.root / name).chmod(0o755)


@both
async def test_a_hook_sees_the_whole_change_staged_and_its_error_is_returned(
    open_pool, project, tmp_path
):
    script = f"touch {tmp_path}/ran 2>&-; git diff --cached --name-only; ! git grep --cached TODO"
    install(project, ".git/hooks/pre-commit", script)
    workspace = await (await open_pool()).open(task(project))
    await workspace.write("a", b"fine\n")
    await workspace.snapshot("An earlier round")
    await workspace.write("b", b"TODO\n")
    result, message = await workspace.run_commit_hooks("Add two")
    refusal = "The pre-commit hook (.git/hooks/pre-commit) refused the commit:\na\nb\nb:TODO\n"
    assert (result.ok, result.output, message) == (False, refusal, "Add two")
    assert await sh(workspace, "git status -s") == ""
    await workspace.write("b", b"done\n")
    assert (await workspace.run_commit_hooks("Add two"))[0].ok
    assert not (tmp_path / "ran").exists()


@both
async def test_hooks_may_fix_files_and_edit_the_message(open_pool, project):
    project.git("config", "core.hooksPath", ".husky/_")
    project.commit({".husky/pre-commit": "echo tidy > a && git add a"})
    install(project, ".husky/_/pre-commit", 'sh -e "$(dirname "$0")/../pre-commit"')
    install(project, ".husky/_/commit-msg", 'printf "\\nChecked: yes\\n" >> "$1"')
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, "git clean -fdx; echo untidy > a")
    result, message = await workspace.run_commit_hooks("Add $(a)")
    assert result.ok and message == "Add $(a)\n\nChecked: yes"
    snapshot = await workspace.snapshot(message)
    assert snapshot.changed == ("a",)
    assert project.git("show", f"{snapshot.commit}:a") == "tidy"


async def test_a_tracked_hook_runs(open_pool, project):
    install(project, "hooks/pre-commit", "exit 1")
    project.commit({"hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    project.git("config", "core.hooksPath", "hooks")
    workspace = await (await open_pool()).open(task(project))
    assert not (await workspace.run_commit_hooks("x"))[0].ok


@both
async def test_a_hook_has_its_whole_folder_a_branch_and_the_users_name(run_hooks, project, home):
    install(project, "scripts/check", "echo tracked")
    project.commit({"scripts/check": "#!/bin/sh\necho the users\n"})
    project.write({".git/hooks/vars.sh": "WORD=helper"})
    install(project, ".git/hooks/checks/1", "echo subfolder")
    install(project, str(home / "dotfiles/check"), "echo outside")
    hooks = project.root / ".git/hooks"
    (hooks / "checks/2").symlink_to("../../../scripts/check")
    (hooks / "checks/3").symlink_to(project.root / "scripts/check")
    (hooks / "checks/4").symlink_to(home / "dotfiles/check")
    (hooks / "loop").symlink_to(".")
    (hooks / "home").symlink_to(home)
    project.git("config", "team.prefix", "ABC")
    project.git("config", "team.apiToken", "hunter2")
    script = (
        '. .git/hooks/vars.sh; echo $WORD; for f in "$(dirname "$0")"/checks/*; do $f; done;'
        "ls .git/hooks/home/* 2>&-; git symbolic-ref --short HEAD; echo $GIT_AUTHOR_NAME;"
        "git config user.email; git config team.prefix; git config team.apiToken; exit 1"
    )
    install(project, ".git/hooks/pre-commit", script)
    result, _, _ = await run_hooks("sed -i 's/the users/edited/' scripts/check")
    assert result.output.splitlines()[1:] == [
        *("helper", "subfolder", "edited", "edited", "outside"),
        *("gitteam/default/task/a", "Ada L", "ada@example.invalid", "ABC"),
    ]


@both
async def test_global_hooks_find_their_helpers_and_the_repositorys_own(run_hooks, project, home):
    project.git("config", "--global", "core.hooksPath", "~/.githooks")
    project.write({str(home / ".githooks/lib.sh"): "WORD=global"})
    script = '. ~/.githooks/lib.sh; printf "\\nBy: $WORD $2\\n" >> "$1"; .git/hooks/own "$1"'
    install(project, str(home / ".githooks/prepare-commit-msg"), script)
    install(project, ".git/hooks/own", 'echo "By: own" >> "$1"')
    _, message, snapshot = await run_hooks()
    assert (message, snapshot.changed) == ("Add a\n\nBy: global message\nBy: own", ("a",))


@pytest.mark.parametrize(
    ("setting", "hook"),
    [
        ("true", ""),
        ("true", 'grep -q ^Signed-off-by "$1"'),
        ("false", 'grep -q ^Signed-off-by "$1"'),
        ("false", 'echo "\\nSigned-off-by: $(git config user.name) <$GIT_AUTHOR_EMAIL>" >> "$1"'),
    ],
)
async def test_the_user_signs_off_where_the_project_asks_for_it(run_hooks, project, setting, hook):
    project.git("config", "format.signOff", setting)
    if hook:
        install(project, ".git/hooks/commit-msg", hook)
    result, message, _ = await run_hooks()
    assert (result.ok, message) == (True, f"Add a\n\n{SIGN_OFF}")


@both
async def test_only_what_a_hook_stages_is_kept(run_hooks, project):
    script = (
        "echo staged | tee a made; git add a made; echo unstaged | tee -a a README.md hook.log;"
        "git rm -q --cached unwanted"
    )
    install(project, ".git/hooks/pre-commit", script)
    result, _, snapshot = await run_hooks("echo work | tee a unwanted")
    assert result.ok and snapshot.changed == ("a", "made")
    assert project.git("show", f"{snapshot.commit}:a") == "staged"


async def test_a_hook_that_cannot_find_its_runner_does_not_pass(run_hooks, project):
    install(project, ".git/hooks/pre-commit", """echo "Can't find lefthook in PATH" """)
    result, _, _ = await run_hooks()
    assert not result.ok and "checked nothing" in result.output


async def test_a_hook_in_gits_config_runs(run_hooks, project, monkeypatch):
    use_git_for(["--ref-format=reftable"], monkeypatch)
    need(version(project.repo.git) >= (2, 54), "git 2.54")
    project.git("config", "hook.lint.event", "commit-msg")
    project.git("config", "hook.lint.command", "grep -q Fix")
    result, _, _ = await run_hooks()
    assert result.output.startswith("The commit-msg hook (hook.lint) refused")


def test_hooks_that_do_not_run_are_named(project):
    assert (find_hooks(project.repo).problem, find_hooks(project.repo).remarks) == ("", [])
    project.git("config", "core.hooksPath", ".husky/_")
    assert ".husky/_, which does not exist" in find_hooks(project.repo).problem
    for name in ("h", "post-commit"):
        install(project, f".husky/_/{name}", "")
    assert find_hooks(project.repo).remarks == []
    project.write({".husky/post-commit": "notify"})
    (remark,) = find_hooks(project.repo).remarks
    assert "(.husky/post-commit)" in remark


async def test_a_hook_that_a_sparse_checkout_leaves_out_runs(project, run_hooks):
    install(project, ".githooks/pre-commit", "echo refused; exit 1")
    project.git("add", ".githooks")
    project.commit({"lib/a": ""})
    project.git("config", "core.hooksPath", ".githooks")
    project.git("sparse-checkout", "set", "lib")

    result, _, _ = await run_hooks()

    assert "refused" in result.output and not result.ok
    assert find_hooks(project.repo).problem == ""
