"""Bad input gets one clear message, calls no model and changes nothing."""

import pytest

from gitteam.api import Team
from gitteam.demo.script import reviewer, ship
from gitteam.errors import GitteamError
from gitteam.storage import private_dir
from gitteam.team.state.run_info import RunInfo, only_run
from tests.support.project import Project, use_git_for
from tests.support.team import add_task, coder_of, landed_files, make_team, submit, write


async def refusal(project, model, **settings):
    refs = project.git("for-each-ref")
    with pytest.raises(GitteamError) as raised:
        await make_team(project, **settings).run("a goal")
    assert (project.git("for-each-ref"), model.requests) == (refs, [])
    assert raised.value.exit_code == 2
    assert raised.value.fix
    return str(raised.value)


async def test_no_key(project, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "ANTHROPIC_API_KEY" in await refusal(project, model, target="new")


@pytest.mark.parametrize("url", ["localhost:11434", "nonsense", "http://127.0.0.1:port"])
async def test_an_address_that_is_no_url(project, model, url):
    assert "base_url" in await refusal(project, model, base_url=url)


@pytest.mark.parametrize("record", ["{", "[1]", '{"version": 1, "gaol": "x"}'])
async def test_a_damaged_record_of_the_last_run(project, model, record):
    private_dir(project.paths.state).joinpath("run.json").write_text(record)
    assert "run.json is damaged" in await refusal(project, model)


async def test_no_ci_command(project, model):
    assert "--ci" in await refusal(project, model, ci=None)


async def test_detached_head(project, model):
    project.git("checkout", "-q", "--detach")
    assert "detached" in await refusal(project, model)


async def test_no_commit_yet(project, model):
    project.git("update-ref", "-d", "refs/heads/main")
    assert "no commit yet" in await refusal(project, model)


async def test_no_identity(project, model, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    assert "user.name" in await refusal(project, model)


@pytest.mark.parametrize("target", ["-x", "a..b", "gitteam/default/board"])
async def test_a_target_that_cannot_be_one(project, model, target):
    assert "cannot land" in await refusal(project, model, target=target)


async def test_a_red_base_shows_its_log(project, model):
    message = await refusal(project, model, ci="echo 3 tests\\ failed; exit 1")
    assert "3 tests failed" in message
    assert "--fix-ci" in message


async def test_a_second_run_names_the_first(project, model):
    with only_run(project.paths):
        RunInfo(id="first", pid=4242).begin(project.paths)
        assert "run first, process 4242" in await refusal(project, model)


async def test_a_red_base_can_be_the_job(project, model):
    team = make_team(project, ci="test -e mended")
    add_task(team, "a")
    model.on(coder_of("a"), write("mended") + submit())
    model.on(reviewer(), ship())

    assert (await team.run(fix_ci=True)).exit_code == 0


def test_the_command_line_says_why_it_cannot_start(project, tmp_path):
    outside = project.gitteam("run", "--yes", cwd=tmp_path, expect=2)
    unattended = project.gitteam("run", "a goal", expect=2)
    project.write({".gitteam/config.toml": '\nsandox = "none"\n'})
    misspelt = project.gitteam("run", "--yes", expect=2)

    assert "not a git repository" in outside.stderr
    assert "--yes" in unattended.stderr
    assert "line 2" in misspelt.stderr
    assert "`sandbox`" in misspelt.stderr
    assert not project.paths.state.exists()


def in_subfolder(project, tmp_path):
    project.commit({"sub/file": ""})
    return project.root / "sub"


def in_linked_worktree(project, tmp_path):
    project.git("switch", "-q", "-c", "other")
    project.git("worktree", "add", "-q", str(tmp_path / "linked"), "trunk")
    return tmp_path / "linked"


def with_index_v4(project, tmp_path):
    project.git("update-index", "--index-version", "4")
    return project.root


def shallow(project, tmp_path):
    project.commit({"second": ""})
    (project.root / ".git/shallow").write_text(project.git("rev-parse", "HEAD") + "\n")
    return project.root


@pytest.mark.parametrize(
    ("options", "arrange"),
    [
        ((), in_subfolder),
        ((), in_linked_worktree),
        ((), shallow),
        (("--object-format=sha256",), with_index_v4),
        (("--ref-format=reftable",), in_linked_worktree),
    ],
)
async def test_odd_repositories_land_a_task(tmp_path, model, monkeypatch, options, arrange):
    use_git_for(options, monkeypatch)
    project = Project.create(tmp_path / "mön projet", init_options=("-b", "trunk", *options))
    team = Team(arrange(project, tmp_path), ci="test -e README.md")
    add_task(team, "a")
    model.on(coder_of("a"), write("é a.txt") + submit())
    model.on(reviewer(), ship())

    assert (await team.run()).exit_code == 0
    assert (team.paths.repo.root / "é a.txt").exists()
    assert len(landed_files(project, "trunk") - landed_files(project, "trunk^")) == 1
