"""A large file is merged in parts, with the result that git's own merge would give."""

import random

import pytest

from gitteam.git import large_merges


def merge(folder, ours, base, theirs):
    files = [folder / name for name in ("ours", "base", "theirs")]
    for file, lines in zip(files, (ours, base, theirs), strict=True):
        file.write_text("".join(lines))
    return large_merges.merge_files(*files, "yours", "target"), files[0].read_text()


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(large_merges, "_PART_BYTES", 2000)


@pytest.mark.parametrize("seed", range(20))
def test_scattered_edits_of_both_sides_are_all_kept(tmp_path, seed):
    generator = random.Random(seed)
    base = [f"line {number}\n" for number in range(3000)]
    ours, theirs, both = list(base), list(base), list(base)
    for number in generator.sample(range(0, 3000, 3), 20):
        added = "".join(f"new {number} {each}\n" for each in range(generator.choice([0, 1, 20])))
        for side in (both, *generator.choice([[ours], [theirs], [ours, theirs]])):
            side[number] = added

    assert merge(tmp_path, ours, base, theirs) == (True, "".join(both))


def test_edits_at_both_ends_of_equal_lines_are_kept(tmp_path):
    base = ["x\n"] * 9000

    merged = merge(tmp_path, ["first\n", *base], base, [*base[1:], "last"])

    assert merged == (True, "".join(["first\n", *base[1:], "last"]))


def test_only_the_line_that_both_changed_is_a_conflict(tmp_path):
    base = [f"line {number}\n" for number in range(3000)]

    def with_line(text):
        return [*base[:1500], text, *base[1501:]]

    conflict = "<<<<<<< yours\na\n=======\nb\n>>>>>>> target\n"
    merged = merge(tmp_path, with_line("a\n"), base, with_line("b\n"))
    assert merged == (False, "".join(with_line(conflict)))


def test_two_rewrites_are_one_conflict_that_holds_both(tmp_path):
    ours, base, theirs = ("a\n" * 3000 + "a", "b\n" * 3000, "c\n" * 3000)

    conflict = f"<<<<<<< yours\n{ours}\n=======\n{theirs}>>>>>>> target\n"
    assert merge(tmp_path, ours, base, theirs) == (False, conflict)


def test_a_binary_file_conflicts_and_gets_no_markers(tmp_path):
    assert merge(tmp_path, "\0a\n1\n2\n", "\0\n1\n2\n", "\0\n1\n2\nb") == (False, "\0a\n1\n2\n")
