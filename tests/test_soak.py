"""The fault harness finds no broken promise in gitteam, and does find bugs that are planted."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from soak.faults import Fault, Kind, in_order, without_ids
from tests.support.project import need


def soak(*args):
    works = sys.platform == "linux" and subprocess.run(["unshare", "-rm", "true"]).returncode == 0
    need(works, "user namespaces")
    command = [sys.executable, "-m", "soak", "--jobs", "1", *args]
    return subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_slice_of_the_soak_breaks_no_promise():
    done = soak("--seed", "1", "--faults", "26", "--scenarios", "local-review", "push-ci")

    assert done.returncode == 0, done.stdout + done.stderr
    assert "26 faults fired, and 0 broke a promise." in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bug", "fault", "finding"),
    [
        ("forget_unsaved_work", "model: kill | coder a: model call #3", "did not land whole"),
        ("ship_on_error", "model: refused request | reviewer a: model call #1", "without a SHIP"),
        (
            "forget_delivered_mail",
            "file: kill | work a: Mailbox.mark_read rename default/mail/coder-*/read/*-*.json #1",
            "mail did not arrive once",
        ),
    ],
)
def test_a_planted_bug_is_caught(bug, fault, finding):
    done = soak("--plant", bug, "--replay", f"local-review | {fault}")

    assert done.returncode == 1, done.stdout + done.stderr
    assert finding in done.stdout


@pytest.mark.slow
def test_a_failure_prints_a_command_that_replays_it():
    only = ["--scenarios", "push-review", "--only", "refused request . reviewer a: model call #1"]
    found = soak("--seed", "5", "--plant", "ship_on_error", *only)
    replay = shlex.split(found.stdout.partition("To replay it: ")[2].splitlines()[0])[3:]

    assert found.returncode == 1
    assert "FAILED with seed 5" in found.stdout
    assert "without a SHIP" in soak(*replay).stdout
    assert "No promise was broken." in soak(*replay[: replay.index("--plant")]).stdout


def test_the_order_follows_the_seed_and_visits_every_point_before_any_twice():
    faults = [Fault("s", kind, f"p{n}") for kind in list(Kind)[:3] for n in range(12)]
    order = list(in_order(faults, seed=1))

    assert sorted(order, key=str) == sorted(faults, key=str)
    assert len({fault.point for fault in order[:12]}) == 12
    assert order == list(in_order(reversed(faults), seed=1)) != list(in_order(faults, seed=2))


def test_a_path_has_the_same_name_in_every_run():
    assert without_ids("data/3fa2b9c01d44/default/2/index") == "data/*/default/*/index"
    assert without_ids("ci/20270101-013817-1bacc5a3aa00-9f3c.log") == "ci/*.log"
