import pytest

from gitteam.review.base import ReviewRequest
from gitteam.review.change.without_change import is_test_file, without_change


@pytest.mark.parametrize(
    "path",
    [
        *("test_a.py", "pkg/conftest.py", "tests/data/in.csv", "a_test.go", "pkg/testdata/a.txt"),
        *("src/a.test.tsx", "src/__snapshots__/a.snap", "src/__mocks__/fs.js", "fixtures/a.json"),
        *("src/test/java/A.java", "App.Tests/Helper.cs", "Tests/A/B.swift", "spec/a_spec.rb"),
    ],
)
def test_tests_and_what_they_need_are_recognized(path):
    assert is_test_file(path)


@pytest.mark.parametrize("path", ["latest.py", "contests/a.py", "src/lib.rs", "attestation/a.go"])
def test_source_is_not_taken_for_a_test(path):
    assert not is_test_file(path)


def test_only_what_the_change_does_to_test_files_is_applied(project):
    names = ("a.py", "gone.py", "tests/edited", "tests/gone", "tests/old", "tests/x", "tests/d/f")
    base = project.commit({name: f"old {name}" for name in names})
    project.git("mv", "tests/old", "tests/né w")
    project.git("rm", "-q", "tests/x", "tests/d/f")
    project.write({"tests/run": "new"})
    (project.root / "tests/run").chmod(0o755)
    project.git("add", "tests/run")
    new = dict.fromkeys(["a.py", "b.py", "tests/edited", "tests/x/y", "tests/d"], "new")
    head = project.commit({**new, "gone.py": None, "tests/gone": None})
    refs = project.git("for-each-ref")

    made = without_change(project.repo, ReviewRequest(base=base, head=head))

    assert project.git("diff", "--name-only", made.commit, head).split() == [
        "a.py",
        "b.py",
        "gone.py",
    ]
    assert not project.git("diff", base, made.commit, "--", "*.py")
    assert "tests/gone (deleted), tests/né w, tests/old (deleted)" in made.description
    assert "Not carried over: a.py, b.py, gone.py." in made.description
    assert project.git("for-each-ref") == refs and not project.git("status", "--porcelain")


def test_it_says_so_when_no_file_or_every_file_is_a_test(project):
    base = project.commit({"lib.rs": ""})
    inline = project.commit({"lib.rs": "#[test]"})
    only_tests = project.commit({"tests/a.rs": "#[test]"})

    none = without_change(project.repo, ReviewRequest(base=base, head=inline))
    every = without_change(project.repo, ReviewRequest(base=inline, head=only_tests))

    assert none.commit == base and "no test file" in none.description
    assert "the whole change" in every.description
