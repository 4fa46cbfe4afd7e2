import pytest

from gitteam.board import taskfile
from gitteam.board.task import Task
from gitteam.errors import GitteamError

CLEAN = """\
---
id: 007
title: Export as CSV
after: [010, 1e3]
acceptance:
  - no
status: in_progress
plan_first: true
closes: 12
---
    indented

second paragraph
"""
TASK = Task(
    id="007",
    title="Export as CSV",
    body="    indented\n\nsecond paragraph",
    after=("010", "1e3"),
    acceptance=("no",),
    status="in_progress",
    plan_first=True,
    closes=12,
)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\n\n" + CLEAN.replace("---\n", "---  \n\n") + "\n\n",
        CLEAN.rstrip(),
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace("title", "Title").replace("in_progress", "In Progress"),
        CLEAN.replace("plan_first: true", "PLAN-FIRST: Yes\nrole:\nscope:\n# a comment"),
    ],
)
def test_a_task_file_reads_the_same_however_it_was_saved(text):
    assert taskfile.load(text.encode()) == TASK


@pytest.mark.parametrize("digits", ["12", "1.10", "1e3"])
def test_an_id_of_digits_stays_text_in_a_file_that_is_also_json(digits):
    assert taskfile.load(f'---\nid: {digits}\ntitle: "t"\n---'.encode()).id == digits


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "front matter"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("as CSV", "as: CSV"), "Line 3 is not valid YAML"),
        (CLEAN.replace("after", "aftr"), "Did you mean `after`"),
        (CLEAN.replace("in_progress", "done"), "one of: pending"),
        (CLEAN.replace("12", "twelve"), "`closes` cannot be `twelve`"),
        (CLEAN.replace("- no", "- a: b"), "double quotes"),
        (CLEAN.replace("title: Export as CSV", ""), "no `title`"),
        (CLEAN.replace("closes: 12", "landing: {commit: abc}"), "no `tree`"),
        (CLEAN.replace("closes: 12", "Title: Another"), "`title` twice"),
        (CLEAN.replace("closes: 12", "after: [x]"), "`after` twice"),
        (CLEAN.replace("closes: 12", "version: 2"), "Upgrade gitteam"),
        (CLEAN.replace("closes: 12", "role: " + "[" * 5000), "not valid YAML"),
        ("---\njust words\n---\n", "key: value"),
    ],
)
def test_a_bad_task_file_gets_its_cause(data, message):
    with pytest.raises(GitteamError, match=message):
        taskfile.load(data if isinstance(data, bytes) else data.encode())
