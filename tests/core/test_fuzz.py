"""A quick slice of `make fuzz`. It looks for crashes; the long run also looks for slow inputs."""

import re
from dataclasses import replace

import pytest

from benchmarks.fuzz.cases import run_case
from benchmarks.fuzz.patterns import Use, slow_input, uses
from benchmarks.fuzz.targets import TARGETS


def first_failure(name, target, seeds, timed=False):
    return next(filter(None, (run_case(name, target, seed, timed=timed) for seed in seeds)), None)


@pytest.mark.parametrize("name", TARGETS)
def test_each_parser_reads_its_samples_and_survives_changes_to_them(name):
    for sample in TARGETS[name].samples:
        TARGETS[name].parse(sample)

    assert first_failure(name, TARGETS[name], range(200)) is None


def test_a_crash_is_reported_with_its_seed_and_input():
    planted = replace(TARGETS["config"], parse=bytes.decode)

    report = first_failure("config", planted, range(200))

    seed = int(re.search(r"--seed (\d+)", report)[1])
    assert "UnicodeDecodeError" in report and "make test" in report
    assert run_case("config", planted, seed, timed=False) == report


@pytest.mark.slow
def test_a_quadratic_pattern_is_reported():
    planted = replace(TARGETS["config"], parse=re.compile(rb".*\0\0\0").search)

    assert "too much CPU" in first_failure("config", planted, range(2000), timed=True)


@pytest.mark.slow
def test_the_check_of_patterns_finds_them_and_tells_a_quadratic_one():
    assert any(use.place.startswith("gitteam/gate/message.py") for use in uses())
    assert slow_input(Use("planted", re.compile(r"key .* is empty"), "search"))
