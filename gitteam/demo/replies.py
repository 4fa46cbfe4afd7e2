"""The demo's script: what the model replies to the lead, the teammates and the reviewer."""

from itertools import repeat

from gitteam.board.board import Board
from gitteam.demo.script import (
    Script,
    ScriptedReply,
    call,
    fix_first,
    holder_of,
    lead,
    reviewer,
    say,
    ship,
    teammate,
)
from gitteam.mailbox.mailbox import Mailbox

GOAL = "add CSV export and a --since filter"

_SINCE_TASK = "Add `--since DATE` in spend/cli.py, which keeps the expenses from that day on."
_CSV_TASK = "Add `--csv`, which prints CSV instead of the table. Put the writer in spend/export.py."
_DOCS_TASK = "Describe both new options in README.md, with an example of using them together."

_CLI = "spend/cli.py"
_IMPORT_PATH = "from pathlib import Path\n"
_IMPORT_EXPENSES = "from spend.expenses import as_table, parse\n"
_PARSE_OPTIONS = "    options = parser.parse_args(argv)\n"
_RETURN_TABLE = "    return as_table(expenses)\n"
_SINCE_OPTION = '    parser.add_argument("--since", type=date.fromisoformat, metavar="DATE")\n'
_CSV_OPTION = '    parser.add_argument("--csv", action="store_true")\n'
_AFTER_DAY = "expense.day > options.since"
_FROM_DAY = "expense.day >= options.since"
_FILTER = "    if options.since:\n        expenses = [expense for expense in expenses if {}]\n"
_RETURN_EITHER = "    return as_csv(expenses) if options.csv else as_table(expenses)\n"

_MERGED_CLI = f"""\
import argparse
from datetime import date
{_IMPORT_PATH}
{_IMPORT_EXPENSES}from spend.export import as_csv


def run(argv=None):
    parser = argparse.ArgumentParser(prog="spend")
    parser.add_argument("file", type=Path)
{_SINCE_OPTION}{_CSV_OPTION}{_PARSE_OPTIONS}
    expenses = parse(options.file.read_text(encoding="utf-8"))
{_FILTER.format(_FROM_DAY)}{_RETURN_EITHER}"""

_EXPORT = """\
import csv
import io


def as_csv(expenses):
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["date", "amount", "note"])
    writer.writerows([expense.day, expense.amount, expense.note] for expense in expenses)
    return text.getvalue()
"""

_TEST_FILE = "import unittest\n\nfrom spend.cli import run\n\n\nclass {}(unittest.TestCase):\n"
_CSV_TESTS = """\
    def test_starts_with_a_header(self):
        self.assertEqual(run(["expenses.txt", "--csv"]).split("\\n")[0], "date,amount,note")

    def test_quotes_commas(self):
        self.assertIn('"Bread, cheese and olives"', run(["expenses.txt", "--csv"]))
"""
_SINCE_TEST = """\
    def test_drops_earlier_expenses(self):
        self.assertNotIn("Lunch", run(["expenses.txt", "--since", "2026-03-01"]))
"""
_BOUNDARY_TEST = """
    def test_keeps_the_day_itself(self):
        self.assertIn("Rent", run(["expenses.txt", "--since", "2026-03-01"]))
"""
_README_END = "a date, an amount and a note.\n"
_README_OPTIONS = """
`--since DATE` keeps the expenses from that day on, and `--csv` prints CSV:

    python3 -m spend expenses.txt --since 2026-03-01 --csv
"""

_RUN_TESTS = call("Bash", command="python3 -B -m unittest")
_SUBMIT_SINCE = call("Submit", summary="Add a --since filter")
_SUBMIT_CSV = call("Submit", summary="Add CSV export")


def demo_script(board: Board, mailbox: Mailbox) -> Script:
    """Some replies wait for the other task, so that every run takes the same course."""
    return [
        (lead(), iter(_lead_replies())),
        (teammate(_SINCE_TASK), iter(_since_replies(board))),
        (teammate(_CSV_TASK), iter(_csv_replies(board, mailbox))),
        (teammate(_DOCS_TASK), iter(_docs_replies())),
        (reviewer(_SINCE_TASK), iter(_since_reviews())),
        (reviewer(), repeat(ship())),
        (holder_of("Objections"), repeat(call("Objections", objections=[]))),
    ]


def _lead_replies() -> list[ScriptedReply]:
    def task(id: str, title: str, body: str, criterion: str, *after: str) -> ScriptedReply:
        return call(
            "TaskCreate", id=id, title=title, body=body, acceptance=[criterion], after=after
        )

    return [
        call("Glob", pattern="**/*.py") + _read(_CLI),
        task("since", "Add a --since filter", _SINCE_TASK, "An expense on that very day is kept.")
        + task("csv", "Add CSV export", _CSV_TASK, "A note with a comma in it is quoted.")
        + task("docs", "Document the new options", _DOCS_TASK, "The example runs.", "since", "csv"),
        say("The filter and the export are built side by side; the README follows both."),
        # When all tasks have landed, the lead checks the result against the goal.
        _read(_CLI) + _read("README.md"),
        say("`--since` and `--csv` are in, tested and documented, and they work together."),
    ]


def _since_replies(board: Board) -> list[ScriptedReply]:
    def csv_failed_ci() -> bool:
        csv = board.get("csv")
        return bool(csv.feedback) or csv.status in ("parked", "cancelled")

    message = "I filter `expenses` in cli.run. Export that list, and --since will apply to CSV too."
    return [
        _read(_CLI).once(lambda: board.get("csv").owner),
        call("SendMessage", to="csv", message=message),
        _edit(_CLI, _IMPORT_PATH, "from datetime import date\n" + _IMPORT_PATH)
        + _edit(_CLI, _PARSE_OPTIONS, _SINCE_OPTION + _PARSE_OPTIONS)
        + _edit(_CLI, _RETURN_TABLE, _FILTER.format(_AFTER_DAY) + _RETURN_TABLE)
        + _write("tests/test_since.py", _TEST_FILE.format("SinceTest") + _SINCE_TEST),
        _RUN_TESTS,
        _SUBMIT_SINCE.once(csv_failed_ci),
        # The reviewer finds that the filter drops the day itself.
        _edit(_CLI, _AFTER_DAY, _FROM_DAY)
        + _edit("tests/test_since.py", _SINCE_TEST, _SINCE_TEST + _BOUNDARY_TEST),
        _RUN_TESTS,
        _SUBMIT_SINCE,
    ]


def _since_reviews() -> list[ScriptedReply]:
    problem = "`--since 2026-03-01` drops the rent paid on that very day."
    return [
        fix_first(_CLI, _AFTER_DAY, problem, line=16, fix="Compare with `>=`, and test that day."),
        ship("The day itself is now kept, and tested."),
    ]


def _csv_replies(board: Board, mailbox: Mailbox) -> list[ScriptedReply]:
    def since_has_ended() -> bool:
        return board.get("since").status in ("completed", "parked", "cancelled")

    return [
        _read(_CLI).once(lambda: mailbox.messages(board.get("csv").owner or "")),
        _write("spend/export.py", _EXPORT)
        + _write("tests/test_export.py", _TEST_FILE.format("ExportTest") + _CSV_TESTS),
        _edit(_CLI, _IMPORT_EXPENSES, _IMPORT_EXPENSES + "from spend.export import as_csv\n")
        + _edit(_CLI, _PARSE_OPTIONS, _CSV_OPTION + _PARSE_OPTIONS)
        + _edit(_CLI, _RETURN_TABLE, _RETURN_EITHER),
        _SUBMIT_CSV,
        # This teammate has not run the tests, and CI fails on the CRLF line endings.
        _edit("spend/export.py", "writer(text)", 'writer(text, lineterminator="\\n")'),
        _RUN_TESTS,
        _SUBMIT_CSV.once(since_has_ended),
        # The change now conflicts with the --since filter, which has landed.
        _read(_CLI),
        _write(_CLI, _MERGED_CLI),
        _RUN_TESTS,
        _SUBMIT_CSV,
    ]


def _docs_replies() -> list[ScriptedReply]:
    return [
        _read("README.md"),
        _edit("README.md", _README_END, _README_END + _README_OPTIONS),
        call("Bash", command="python3 -B -m spend expenses.txt --since 2026-03-01 --csv"),
        call("Submit", summary="Document --since and --csv"),
    ]


def _read(path: str) -> ScriptedReply:
    return call("Read", file_path=path)


def _write(path: str, content: str) -> ScriptedReply:
    return call("Write", file_path=path, content=content)


def _edit(path: str, old: str, new: str) -> ScriptedReply:
    return call("Edit", file_path=path, old_string=old, new_string=new)
