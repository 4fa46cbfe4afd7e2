import shutil
import subprocess

import pytest

from gitteam.events import Notice
from gitteam.gate.base import Landed
from gitteam.gate.runner_output import ran_tests
from gitteam.workspace.base import CommandResult
from tests.support.project import need

PYTHON = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        {}\n"
NODE = "require('node:test'){}('a', () => {{}})"


@pytest.mark.parametrize(
    ("command", "file", "runs", "skips"),
    [
        ("pytest -q", "test_a.py", PYTHON.format("pass"), PYTHON.format("self.skipTest('')")),
        ("python -m unittest", "test_a.py", PYTHON.format("1"), PYTHON.format("self.skipTest('')")),
        ("node --test", "a.test.js", NODE.format(""), NODE.format(".skip")),
    ],
    ids=["pytest", "unittest", "node"],
)
def test_a_real_runner_shows_whether_a_test_ran(tmp_path, command, file, runs, skips):
    need(shutil.which(command.split()[0]), command)

    def ran():
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return ran_tests(subprocess.run(command.split(), cwd=tmp_path, text=True, **merged).stdout)

    assert ran() is False
    (tmp_path / file).write_text(skips)
    assert ran() is False
    (tmp_path / file).write_text(runs)
    assert ran() is True


@pytest.mark.parametrize(
    ("output", "ran"),
    [
        ("\x1b[32m=== 1 failed, 12 passed, 3 skipped in 0.1s ===\x1b[0m", True),
        ("..s.   [100%]", True),
        ("?   \tm/cmd\t[no test files]\nok  \tm/lib\t(cached)", True),
        ("?   \tm/cmd\t[no test files]\nok  \tm/lib\t0.1s [no tests to run]", False),
        ("test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", True),
        ("running 0 tests\ntest result: ok. 0 passed; 0 failed; 1 ignored", False),
        ("Tests:       1 skipped, 4 passed, 5 total", True),
        ("Test Suites: 1 passed, 1 total\nTests:       5 skipped, 5 total", False),
        ("No tests found, exiting with code 0", False),
        ("packages/a test:       Tests  3 passed (3)", True),
        ("No test files found, exiting with code 0", False),
        ("  0 passing (1ms)", False),
        ("3 examples, 0 failures, 3 pending", False),
        ("[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1", True),
        ("All checks passed!\nSuccess: no issues found in 3 source files", None),
    ],
)
def test_other_runners_summaries_are_read(output, ran):
    assert ran_tests(output) is ran


def passes(*outputs):
    return [CommandResult(exit_code=0, output=output) for output in outputs]


@pytest.mark.parametrize("output", ["# pass 0", ""])
async def test_a_change_after_which_no_test_runs_goes_back(rig, output):
    rig.ci.next_results = passes("# pass 2", output)
    await rig.gate.test_target()

    returned = await rig.submit(rig.work("a"))

    assert returned.cause == "ci" and "no test that ran" in returned.text
    assert "no test after this change" in rig.seen(Notice)[-1].text
    assert rig.landed() == []


async def test_the_tests_that_a_change_ahead_adds_must_keep_running(rig):
    rig.ci.next_results = passes("", "# pass 1", "# pass 0")
    await rig.gate.test_target()
    rig.ci.hold("a")
    first, second = await rig.enqueue(rig.work("a"), rig.work("b"))
    rig.ci.release("a")

    assert isinstance(await first, Landed) and (await second).cause == "ci"


async def test_a_project_without_tests_still_lands_changes_and_is_told_once(rig):
    rig.ci.next_results = passes(*["# pass 0"] * 3)

    for name in "ab":
        assert isinstance(await rig.submit(rig.work(name)), Landed)

    assert sum("runs no test" in notice.text for notice in rig.seen(Notice)) == 1


async def test_the_author_hears_that_ci_lacked_a_withheld_variable(rig, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "http://127.0.0.1:9")
    rig.ci.next_results = [CommandResult(exit_code=1, output="Where is SHOP_URL?")]

    assert 'env = ["SHOP_URL"]' in (await rig.submit(rig.work("a"))).text
