import stat
import subprocess
import sys

import pytest

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.events import read_events
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import RUN

OPEN = (
    "import os, sys; from gitteam.git.repo import Repo; from gitteam.mailbox.mailbox import *\n"
    "mailbox = Mailbox(TeamPaths(Repo.discover()), ['lead'])\n"
)


@pytest.fixture
def mailbox(project):
    return Mailbox(project.paths, ["lead", "user", "coder-1"])


def start(project, code, *args):
    return subprocess.Popen([sys.executable, "-c", OPEN + code, *args], cwd=project.root)


def test_twenty_processes_send_fifty_each_and_all_arrive_once_in_order(project, mailbox):
    code = "for n in range(50): mailbox.send(sys.argv[1], 'lead', str(n))"
    senders = [start(project, code, f"s{number}") for number in range(20)]
    received = []
    for sender in senders:
        # Reading goes on while the later ones still write.
        assert sender.wait() == 0
        batch = mailbox.unread("lead")
        mailbox.mark_read("lead", [message.id for message in batch])
        received += batch

    for number in range(20):
        texts = [message.text for message in received if message.sender == f"s{number}"]
        assert sorted(texts, key=int) == [str(n) for n in range(50)]
    everything = mailbox.messages("lead")
    assert [m.text for m in everything if m.sender == "s7"] == [str(n) for n in range(50)]
    assert len(everything) == len(read_events(project.paths.events)[0]) == 1000
    assert mailbox.problems == []


def test_a_kill_between_reading_and_saving_loses_nothing(project, mailbox):
    sent = mailbox.send("user", "lead", "Use UTC")
    assert start(project, "assert mailbox.unread('lead'); os.kill(os.getpid(), 9)").wait() == -9
    assert mailbox.unread("lead") == [sent]
    mailbox.mark_read("lead", [sent.id])
    mailbox.mark_read("lead", [sent.id])
    assert (mailbox.unread("lead"), mailbox.messages("lead")) == ([], [sent])


def test_every_field_survives_and_the_folder_is_private(project, mailbox):
    details = {"kind": "stop", "dependencies": ("a",), "payload": {"usd": [5]}, "task_id": "007"}
    sent = mailbox.send("user", RUN, "é\r\n\x1b", **details)
    assert mailbox.unread(RUN) == [sent]
    assert stat.S_IMODE(project.paths.mail.stat().st_mode) == 0o700


def test_members_are_those_configured_and_those_who_joined(mailbox):
    mailbox.join("tester-1")
    mailbox.send("user", RUN, "pause")
    assert mailbox.members() == ["lead", "user", "coder-1", "tester-1"]
    for name in ("coder1", "../coder-1"):
        with pytest.raises(GitteamError, match=r"mean `coder-1`.*lead, user, coder-1, tester-1"):
            mailbox.send("user", name, "Hi")
    with pytest.raises(GitteamError, match="cannot name a member"):
        mailbox.join("../out")


def test_a_message_that_is_too_big_is_refused(mailbox):
    with pytest.raises(GitteamError, match="limit is 256,000"):
        mailbox.send("user", "lead", "x" * 256_001)
    with pytest.raises(GitteamError, match="limit is 4,000,000"):
        mailbox.send("user", "lead", "x", payload={"log": "x" * 4_000_000})
    assert mailbox.messages("lead") == []


def test_a_broken_or_half_written_file_stops_no_other_mail(project, mailbox):
    sent = mailbox.send("user", "lead", "Hi")
    files = {"0.json": "{", "1.json": "7", "2.json": '{"version": 2}', ".3.json.a.tmp": "{"}
    for name, text in files.items():
        (project.paths.mail / "lead/new" / name).write_text(text)
    assert mailbox.unread("lead") == [sent]
    assert [f"{n}.json" in problem for n, problem in enumerate(mailbox.problems)] == [True] * 3


def test_send_reaches_configured_teammates_before_a_run_and_inbox_marks_nothing(project, mailbox):
    project.configure(teammates=4)
    project.gitteam("send", "coder-4", "--since must be UTC")
    project.gitteam("send", "all", "-", stdin="Stand-up")
    texts = [message["text"] for message in project.json("inbox", "coder-4")]
    assert texts == ["--since must be UTC", "Stand-up"]
    assert "(unread)\n  Stand-up" in project.gitteam("inbox", "lead").stdout
    assert [len(mailbox.unread(name)) for name in ("coder-4", "lead", "user")] == [2, 1, 0]
    assert "coder-4" in project.gitteam("send", "coder-5", "Hi", expect=2).stderr
    assert "coder-4" in project.gitteam("inbox", "coder-5", expect=2).stderr


def test_mail_about_a_task_includes_the_tasks_fields(project, board, mailbox):
    board.add(Task(id="a", title="A"), Task(id="b", title="B", after=("a",), acceptance=("ok",)))
    project.gitteam("send", "coder-1", "Careful", "--task", "B")
    assert "no task `c`" in project.gitteam("send", "coder-1", "x", "--task", "c", expect=2).stderr
    [message] = mailbox.unread("coder-1")
    assert (message.task_id, message.task_type, message.status) == ("b", "change", "pending")
    assert (message.dependencies, message.acceptance_criteria) == (("a",), ("ok",))


def test_everyones_unread_mail_follows_what_is_sent_and_read(project, mailbox):
    def texts():
        return [message.text for message in mailbox.unread_of_all(but="user")]

    first = mailbox.send("user", "lead", "first")
    mailbox.send("lead", "user", "left out")
    assert texts() == ["first"]

    other_process = Mailbox(project.paths, ["coder-1"])
    other_process.send("user", "coder-1", "second")
    assert texts() == ["first", "second"]
    other_process.mark_read("lead", [first.id])
    assert texts() == ["second"]
