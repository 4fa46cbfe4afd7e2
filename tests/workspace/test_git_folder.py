import pytest

from gitteam.sandbox.kernel.sandbox import Kernel
from tests.support.project import Project
from tests.support.workspaces import ci, sh, task, under

both = under("bubblewrap", "kernel")


@pytest.fixture
def sandbox():
    return "bubblewrap"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_git_works_with_no_environment(open_pool, project):
    project.git("tag", "-am", "Release", "v1")
    workspace = await (await open_pool()).open(ci(project))
    assert await sh(workspace, "env -i git describe --dirty; cat /etc/gitconfig 2>&-; :") == "v1"


@under("kernel")
@pytest.mark.parametrize("namespaces", [True, False])
async def test_git_takes_a_config_that_landlock_hides_for_missing(
    open_pool, project, tmp_path, monkeypatch, namespaces
):
    if not namespaces:
        monkeypatch.setattr(Kernel, "find", Kernel)
    (tmp_path / "gitconfig").write_text("[hidden]\nword = hunter2\n")
    workspace = await (await open_pool()).open(ci(project))
    for env in ("-i", f"GIT_CONFIG_SYSTEM={tmp_path}/gitconfig"):
        assert "hunter2" not in await sh(workspace, f"env {env} git config --list")


@both
async def test_git_follows_the_users_settings_for_files(open_pool, project, home):
    project.commit({"a.txt": "one\ntwo\n", "b.txt": "one\n", "c.raw": "one\n"})
    project.git("config", "core.autocrlf", "true")
    project.git("config", "user.name", 'Ada "A" Lovelace')
    project.write({".git/info/exclude": "*.log", ".git/info/attributes": "*.raw -text"})
    (home / ".config/git").mkdir(parents=True)
    (home / ".config/git/ignore").write_text("*.swp\n")
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, "sed -i s/two/three/ a.txt; touch -d tomorrow b.txt c.raw a.log a.swp")
    assert await sh(workspace, "env -i git diff --numstat") == "1\t1\ta.txt"
    assert await sh(workspace, "env -i git status -s") == "M a.txt"
    assert await sh(workspace, "env -i git config user.name") == 'Ada "A" Lovelace'
    assert await sh(workspace, "git check-attr text c.raw") == "c.raw: text: unset"


@under("bubblewrap", "kernel", "none")
async def test_git_commands_change_the_workspace_and_not_the_users_repository(open_pool, project):
    project.commit({"a": "a\n", "b": "b\n", "c": "c\n"})
    workspace = await (await open_pool()).open(task(project))
    before = contents(project.root / ".git")
    await sh(
        workspace,
        "git mv a moved && git rm -q b && git commit -qm Mine && git tag mine"
        " && echo x > c && git restore c && echo y >> c && git diff > .git/patch"
        " && git checkout -- c && git apply .git/patch && git stash -q && git switch -qc other"
        " && git stash pop && git config some.key value && git branch -f main && git gc -q",
    )
    assert contents(project.root / ".git") == before
    snapshot = await workspace.snapshot("Saved")
    assert snapshot.changed == ("a", "b", "c", "moved")
    assert project.git("log", "--format=%s", f"main..{snapshot.commit}") == "Saved"
    shown = "git status -sb; git log --format=%s main..; git log -1 --format=%s other"
    assert await sh(workspace, shown) == "## gitteam/default/task/a\nSaved\nMine"


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git; ln -s $OUTSIDE .git",
        "rm -rf .git; git init -q; git add -A; git commit -qm Again",
        "for f in objects refs info hooks; do rm -rf .git/$f; ln -s $OUTSIDE .git/$f; done",
        "for f in HEAD index config; do rm .git/$f; ln -s $OUTSIDE/index .git/$f; done",
        "echo junk | tee .git/{HEAD,index,index.lock,config,packed-refs,MERGE_HEAD,commondir}",
        "rm .git/index; mkfifo .git/index; chmod 0 .git/refs .git",
        'git config core.fsmonitor "touch $OUTSIDE/ran"; git config core.bare true',
    ],
)
async def test_a_damaged_git_folder_harms_nothing_and_is_made_again(
    open_pool, project, tmp_path, damage
):
    project.commit({"built": "tracked, but ignored"})
    project.commit({".gitignore": "built"})
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "index").write_text("the user's")
    workspace = await (await open_pool()).open(task(project))
    await sh(workspace, f"echo work > new; {damage}", env={"OUTSIDE": str(outside)})
    assert (await workspace.snapshot("Work")).changed == ("new",)
    assert await workspace.merge(project.commit({"theirs": "x"})) == []
    assert await sh(workspace, "git status -s; git diff --name-only main") == "new"
    assert contents(outside) == {outside / "index": b"the user's"}


@both
@pytest.mark.parametrize("next_lease", [lambda project: task(project, "b"), ci])
async def test_nothing_of_git_reaches_the_slots_next_user(open_pool, project, next_lease):
    pool = await open_pool()
    first = await pool.open(ci(project) if next_lease is ci else task(project))
    slot = await sh(
        first,
        "git config left.a 1 && git config --global left.b 1 && touch .git/hooks/left"
        " && git branch left && echo x >> README.md && git stash -qm left && echo $GITTEAM_SLOT",
    )
    await first.close()
    second = await pool.open(next_lease(project))
    assert await sh(second, "echo $GITTEAM_SLOT") == slot
    assert "left" not in await sh(second, "git config -l; ls .git/hooks; git log --all; git branch")


async def test_a_task_that_resumes_still_has_its_stash(open_pool, project):
    pool = await open_pool()
    workspace = await pool.open(task(project))
    await sh(workspace, "echo stashed > README.md; git stash -q; touch other")
    await workspace.close()
    resumed = await pool.open(task(project))
    assert await sh(resumed, "git stash pop -q; cat README.md") == "stashed"


@both
async def test_git_config_in_set_up_lasts_as_long_as_its_output(open_pool, project):
    before = (project.root / ".git/config").read_bytes()
    pool = await open_pool(setup="git config a.b local && git config --global a.c global; echo ran")
    for expected in ("ran\n", ""):
        workspace = await pool.open(ci(project))
        assert (await workspace.prepare()).output == expected
        assert await sh(workspace, "git config a.b; git config a.c") == "local\nglobal"
        await sh(workspace, "git config a.b changed; git config --global a.c changed")
        await workspace.close()
    assert (project.root / ".git/config").read_bytes() == before


@both
@pytest.mark.parametrize("in_checkout", [True, False])
async def test_set_up_can_update_submodules(open_pool, project, tmp_path, in_checkout):
    library = Project.create(tmp_path / "library", {"lib.txt": "lib"})
    project.git("remote", "add", "origin", str(tmp_path / "origin"))
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "vendor/lib")
    project.git("commit", "-qm", "Add the library")
    if not in_checkout:
        project.git("submodule", "deinit", "--all")
    pool = await open_pool(
        setup="git -c protocol.file.allow=always submodule update --init --recursive",
        setup_read=() if in_checkout else (str(library.root),),
    )
    for _ in range(2):
        workspace = await pool.open(ci(project))
        result = await workspace.prepare()
        assert result.ok, result.output
        assert await sh(workspace, "cat vendor/lib/*; git status -s") == "lib"
        assert (await workspace.snapshot("Nothing")).changed == ()
        await sh(workspace, "touch vendor/lib/left; echo left > vendor/lib/lib.txt")
        await workspace.close()
