import os
import subprocess
import sys

import pytest

from gitteam.demo.sample import create_sample
from gitteam.demo.script import lead, say
from gitteam.errors import GitteamError
from gitteam.events import ChangeLanded, ChangeReturned, MailSent, read_events
from tests.support.project import Project, use_git_for


def test_the_demo_runs_to_its_end_with_no_key_identity_or_network(tmp_path, home, monkeypatch):
    (home / ".gitconfig").write_text("[commit]\ngpgsign = true\n[core]\nautocrlf = true\n")
    own_coder = "---\nname: coder\ndescription: Mine.\ntools: Read\n---\n"
    Project(home).write({".claude/agents/coder.md": own_coder})
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    sample = Project(tmp_path / "the démo")

    result = Project(tmp_path).gitteam("demo", "--directory", str(sample.root))

    assert "scripted" in result.stdout and str(sample.root) in result.stdout
    events, _ = read_events(sample.paths.events)
    outcomes = [
        (event.task_id, getattr(event, "cause", "landed"))
        for event in events
        if isinstance(event, ChangeReturned | ChangeLanded)
    ]
    assert outcomes == [
        *(("csv", "ci"), ("since", "findings"), ("since", "landed")),
        *(("csv", "conflict"), ("csv", "landed"), ("docs", "landed")),
    ]
    mail = [(e.member, e.recipient) for e in events if isinstance(e, MailSent)]
    assert {("coder-1", "coder-2"), ("coder-2", "coder-1")} & set(mail)
    assert sample.git("status", "--porcelain") == ""
    command = [sys.executable, "-m", "spend", "expenses.txt", "--since", "2026-03-01", "--csv"]
    assert subprocess.check_output(command, cwd=sample.root, text=True).splitlines() == [
        "date,amount,note",
        "2026-03-01,950.00,Rent",
        '2026-03-04,31.20,"Bread, cheese and olives"',
    ]


def test_live_asks_the_configured_model(tmp_path, model):
    model.on(lead("--since filter"), say("There is nothing to do."))
    result = Project(tmp_path).gitteam("demo", "--live", "--directory", "sample", expect=None)
    assert "There is nothing to do." in result.stdout
    assert "scripted" not in result.stdout + result.stderr


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(GitteamError, match="already in use"):
        create_sample(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_live_with_no_key_says_so_and_leaves_the_folder_empty(tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    result = Project(tmp_path).gitteam("demo", "--live", "--directory", ".", expect=2)
    assert "ANTHROPIC_API_KEY" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("git_with", [(), ("--ref-format=reftable",)], ids=["system", "newer"])
def test_the_sample_ignores_the_users_git_settings(project, tmp_path, home, monkeypatch, git_with):
    use_git_for(git_with, monkeypatch)
    Project(home).write({"template/hooks/pre-commit": "#!/bin/sh\nexit 1\n", "ignore": "*.py\n"})
    (home / "template/hooks/pre-commit").chmod(0o755)
    (home / ".gitconfig").write_text(
        f"[init]\ndefaultBranch = trunk\ntemplateDir = {home}/template\n"
        "defaultObjectFormat = sha256\ndefaultRefFormat = reftable\n"
        f"[core]\nhooksPath = {home}/template/hooks\nexcludesFile = {home}/ignore\n"
        "autocrlf = true\n[commit]\ngpgsign = true\n[index]\nversion = 4\n"
        "[i18n]\ncommitEncoding = utf-16\n"
    )

    with monkeypatch.context() as inherited:
        inherited.setenv("GIT_DIR", str(project.root / ".git"))
        inherited.setenv("GIT_INDEX_FILE", str(project.root / ".git/index"))
        inherited.setenv("GIT_OBJECT_DIRECTORY", str(project.root / ".git/objects"))
        inherited.setenv("GIT_DEFAULT_HASH", "sha256")
        inherited.setenv("GIT_AUTHOR_NAME", "Someone Else")
        environment = dict(os.environ)
        sample = Project(create_sample(tmp_path / "a [new] $HOME"))
        assert dict(os.environ) == environment

    log = sample.git("log", "--encoding=utf-8", "--format=%an, %cn: %s", "main")
    assert log == "gitteam demo, gitteam demo: Show expenses as a table"
    assert sample.git("status", "--porcelain", "--ignored") == ""
    assert sample.git("fsck", "--strict") == ""
    assert not (sample.root / ".git/hooks").exists()
    assert project.git("rev-list", "--all", "--count") == "1"
    assert project.git("ls-files") == "README.md"


def test_without_git_the_demo_says_to_install_it(tmp_path):
    result = Project(tmp_path).gitteam("demo", env={"PATH": str(tmp_path)}, expect=2)
    assert "git is not installed" in result.stderr
