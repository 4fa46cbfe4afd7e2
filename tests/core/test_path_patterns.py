import random

from pathspec import GitIgnoreSpec

from gitteam.path_patterns import path_patterns


def test_patterns_with_many_stars_match_as_in_the_library():
    generator = random.Random(0)
    for _ in range(300):
        pattern = "/".join(generator.choices(["a", "b", "*", "a*", "*b*a", "**", "**"], k=6))
        paths = ["/".join(generator.choices(["a", "b", "ab", "ba"], k=n)) for n in range(1, 12)]

        expected = GitIgnoreSpec.from_lines([pattern]).match_files(paths)
        assert list(path_patterns([pattern]).match_files(paths)) == list(expected), pattern


def test_a_pattern_with_many_double_stars_ends():
    assert not path_patterns(["**/a/" * 20 + "b"]).match_file("a/" * 100 + "c")
