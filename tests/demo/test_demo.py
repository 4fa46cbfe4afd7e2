import subprocess
import sys

import pytest

from gitteam.demo.sample import create_sample
from gitteam.demo.script import lead, say
from gitteam.errors import GitteamError
from gitteam.events import ChangeLanded, ChangeReturned, MailSent, read_events
from tests.support.project import Project


def test_the_demo_tells_its_story_with_no_key_identity_or_network(tmp_path, home, monkeypatch):
    (home / ".gitconfig").write_text("[commit]\ngpgsign = true\n[core]\nautocrlf = true\n")
    own_coder = "---\nname: coder\ndescription: Mine.\ntools: Read\n---\n"
    Project(home).write({".claude/agents/coder.md": own_coder})
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    sample = Project(tmp_path / "the démo")

    result = Project(tmp_path).gitteam("demo", "--directory", str(sample.root))

    assert "scripted" in result.stdout and str(sample.root) in result.stdout
    events, _ = read_events(sample.paths.events)
    story = [
        (event.task_id, getattr(event, "cause", "landed"))
        for event in events
        if isinstance(event, ChangeReturned | ChangeLanded)
    ]
    assert story == [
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
