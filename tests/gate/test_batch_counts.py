"""How many CI runs batches take. `simulate` also checks who lands, and on which trees."""

import random
from itertools import combinations

import pytest

from tests.support.simulated_train import simulate


def runs(changes, red=(), ci_batch=4, **settings):
    return simulate(changes, red, ci_batch=ci_batch, **settings).runs


def test_green_changes_share_runs_but_the_first_do_not_wait_for_company():
    assert [len(run) for run in runs(32)] == [1, 1, *[4] * 7, 2]
    assert len(runs(16, ci_parallel=1)) == 5
    assert [len(run) for run in runs(32, ci_batch=1)] == [1] * 32


def test_changes_in_review_are_not_tested_one_by_one():
    for seed in range(5):
        assert len(runs(32, seed=seed, review_seconds=40, apart=3)) <= 10
        assert len(runs(32, seed=seed, review_seconds=200, apart=20)) <= 16


@pytest.mark.parametrize("step", [31, pytest.param(1, marks=pytest.mark.slow)])
def test_one_or_two_red_changes_take_at_most_16_runs_wherever_they_stand(step):
    places = [*combinations(range(32), 1), *combinations(range(32), 2)]
    for seed, red in enumerate(places[::step]):
        assert len(runs(32, red, seed=seed)) <= 16, red


def test_with_many_red_changes_batches_cost_little_more_than_none():
    for seed in range(10):
        red = random.Random(seed).sample(range(32), 10)
        assert len(runs(32, red, seed=seed)) <= 1.15 * len(runs(32, red, ci_batch=1, seed=seed))


def test_batches_shrink_while_many_are_red_and_then_grow_again():
    sizes = {int(run[0]): len(run) for run in runs(48, range(2, 12), ci_parallel=1)}

    assert [sizes[first] for first in range(5, 12)] == [1] * 7
    assert {size for first, size in sizes.items() if 28 <= first <= 40} == {4}
