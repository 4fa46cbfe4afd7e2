"""Keeping both sides where they only inserted lines."""

import random
import subprocess

import pytest

from gitteam.git.insertions import keep_both

F, G, H = (b"fn %s() {\n  %s\n}\n\n" % (name, name) for name in (b"f", b"g", b"h"))
MARKERS = b"<<<<<<<< a\n||||||||\n========\n>>>>>>>> b\n"


@pytest.mark.parametrize(
    ("base", "first", "second", "merged"),
    [
        (b"a\n", b"a\nb\n", b"a\nc\n", b"a\nb\nc\n"),
        (b"", b"b\n", b"c\n", b"b\nc\n"),
        (F, F + G, F + H, F + G + H),
        (F, G + F, H + F, G + H + F),
        (b"a\r\n", b"a\r\nb\r\n", b"a\r\nc\r\n", b"a\r\nb\r\nc\r\n"),
        (b"a", b"a\nb", b"a\nc", b"a\nb\nc"),
        (b"a", b"a\r\nb", b"a\r\nc", b"a\r\nb\r\nc"),
        (b"a", b"a\nb\n", b"a\nc", b"a\nb\nc\n"),
        (b"a\nz\n", b"same\na\nz\nb\n", b"same\na\nz\nc\n", b"same\na\nz\nb\nc\n"),
        (b"a\nm\nz\n", b"A\nm\nz\nb\n", b"a\nm\nz\nc\n", b"A\nm\nz\nb\nc\n"),
        (MARKERS, MARKERS + b"\xff\n", MARKERS + b"c\n", MARKERS + b"\xff\nc\n"),
        (b"[a]\n", b"[a, b]\n", b"[a, c]\n", None),
        (b"a\nz\n", b"a\nb\nz\n", b"a\nc\nZ\n", None),
        (b"a\nz\n", b"a\n", b"a\nz\nc\n", None),
        (b"\0\n", b"\0\nb\n", b"\0\nc\n", None),
    ],
)
def test_both_insertions_are_kept_whole_and_nothing_else_is_guessed(base, first, second, merged):
    assert keep_both(base, first, second) == merged


def test_the_users_conflict_style_changes_nothing():
    subprocess.run(["git", "config", "--global", "merge.conflictStyle", "zdiff3"], check=True)
    assert keep_both(F, F + G, F + H) == F + G + H


def test_random_insertions_among_repeated_lines_lose_and_add_no_line():
    chance = random.Random(1)

    def lines(most):
        return chance.choices([b"}\n", b"\n", b"x\n", b"y\n"], k=chance.randint(0, most))

    kept = 0
    for _ in range(60):
        before, after = lines(5), lines(5)
        one, two = ([*lines(2), own, *lines(2)] for own in (b"one\n", b"two\n"))
        merged = keep_both(*(b"".join(before + added + after) for added in ([], one, two)))
        if merged is not None:
            kept += 1
            assert sorted(merged.splitlines(keepends=True)) == sorted(before + one + two + after)
    assert kept > 50
