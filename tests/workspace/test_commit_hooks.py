from tests.support.workspaces import task, under

pytestmark = under("bubblewrap", "kernel")


def install(project, name, script):
    project.write({name: f"#!/bin/sh\n{script}\n"})
    (project.root / name).chmod(0o755)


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
    assert (result.ok, result.output, message) == (False, "a\nb\nb:TODO\n", "Add two")
    await workspace.write("b", b"done\n")
    assert (await workspace.run_commit_hooks("Add two"))[0].ok
    assert not (tmp_path / "ran").exists()


async def test_hooks_may_fix_files_and_edit_the_message(open_pool, project):
    project.git("config", "core.hooksPath", ".husky/_")
    project.commit({".husky/pre-commit": "echo tidy > a && git add a"})
    install(project, ".husky/_/pre-commit", 'sh -e "$(dirname "$0")/../pre-commit"')
    install(project, ".husky/_/commit-msg", 'printf "\\nChecked: yes\\n" >> "$1"')
    workspace = await (await open_pool()).open(task(project))
    await workspace.write("a", b"untidy\n")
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
