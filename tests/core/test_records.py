import pytest

from gitteam.errors import GitteamError
from gitteam.events import EventLog, Notice, read_events
from gitteam.records import read_lines
from gitteam.secrets import Secrets
from gitteam.storage import append_record
from gitteam.text import one_line, printable


def test_an_unfinished_line_is_skipped_and_later_records_are_read(tmp_path):
    log = tmp_path / "log"
    append_record(log, {"version": 1, "n": 1})
    log.write_bytes(log.read_bytes() + b'{"n": ')
    records, offset = read_lines(log, version=1)
    append_record(log, {"version": 1, "n": 3})

    assert records == [{"version": 1, "n": 1}]
    assert read_lines(log, 1, offset)[0] == [None, {"version": 1, "n": 3}]


def test_events_from_a_later_format_ask_for_an_upgrade(tmp_path):
    append_record(tmp_path / "log", {"version": 99, "type": "Notice"})

    with pytest.raises(GitteamError, match="Upgrade gitteam"):
        read_events(tmp_path / "log")


def test_the_log_holds_no_credential(tmp_path):
    token = "ghp_" + "a1" * 18
    events = EventLog(tmp_path / "log", redact=Secrets((("open-sesame", "$PASS"),)).redact)

    events.emit(Notice(text=f"open-sesame and {token}"))

    assert read_events(tmp_path / "log")[0][0].text == "[redacted] and [redacted]"


def test_terminal_control_characters_are_escaped():
    assert (
        printable("\x1b[31mred\x1b]0;title\x07\r\nnext\tline")
        == "red\\x1b]0;title\\x07\nnext\tline"
    )
    assert one_line("a\n b" + "c" * 20, limit=6) == "a bcc…"


def test_a_line_past_the_limit_is_one_damaged_record(tmp_path, monkeypatch):
    monkeypatch.setattr("gitteam.storage.MAX_RECORD_BYTES", 200)
    log = tmp_path / "log"
    log.write_bytes(bytes(200_000))
    assert read_lines(log, 1) == ([], 0)

    append_record(log, {"version": 1})

    assert read_lines(log, 1) == ([None, {"version": 1}], log.stat().st_size)
