import random

import pytest

from gitteam.review.base import ReviewRequest
from gitteam.review.change.diff import FileChange, read_changes, split
from gitteam.review.change.weakened_checks import weakened_checks


def changes_of(project, before, after):
    base = project.commit(before)
    return read_changes(project.repo, base, project.commit(after))


def skipped(changes):
    return [(change.path, change.skip_reason) for change in changes if change.skip_reason]


def test_every_kind_of_change_keeps_its_own_patch(project):
    long = "".join(f"line {n}\n" for n in range(30))
    base = project.commit({"old.txt": long, "gone": "x\n", "link": "y\n", "run": "z\n"})
    project.write({"link": None})
    (project.root / "link").symlink_to("run")
    (project.root / "run").chmod(0o755)
    project.git("add", "link", "run")
    head = project.commit(
        {
            "old.txt": None,
            "new name.txt": long,
            "gone": None,
            "empty": "",
            "image.png": b"\x89PNG\0\0",
            "tricky\n.patch": "diff --git a/x b/x\nBinary files a and b differ\n",
        }
    )
    changes = {change.path: change for change in read_changes(project.repo, base, head)}
    assert {path: change.status for path, change in changes.items()} == {
        "empty": "added",
        "gone": "deleted",
        "image.png": "added",
        "link": "changed type",
        "new name.txt": "renamed",
        "run": "modified",
        "tricky\n.patch": "added",
    }
    assert changes["new name.txt"].old_path == "old.txt"
    assert "new mode 100755" in changes["run"].patch
    assert changes["tricky\n.patch"].lines("+")[0] == "diff --git a/x b/x"
    assert skipped(changes.values()) == [("image.png", "binary file")]


def test_attributes_and_settings_cannot_hide_code(project):
    project.git("config", "diff.external", "false")
    project.git("config", "diff.noprefix", "true")
    after = {".gitattributes": "*.py -diff\n", "app.py": "evil()\n"}
    assert "+evil()" in changes_of(project, {"app.py": "good()\n"}, after)[1].patch


def test_only_a_large_lock_file_is_skipped(project):
    changes = changes_of(project, {"a": "a"}, {"uv.lock": "pin\n" * 5000, "go.sum": "pin\n"})
    assert skipped(changes) == [("uv.lock", "lock file")]


@pytest.mark.parametrize("seed", range(20))
def test_splitting_loses_no_character(seed):
    dice = random.Random(seed)
    changes = [
        FileChange(
            f"f{n}",
            f"f{n}",
            "modified",
            "".join(
                dice.choice(["@@ -1 +1 @@\n", "+a\n", "-bb\n", f"+{'c' * dice.randrange(400)}\n"])
                for _ in range(dice.randrange(1, 40))
            ),
        )
        for n in range(dice.randrange(1, 12))
    ]
    parts = list(split(changes, limit=300))
    for change in changes:
        text = "".join(p.patch for part in parts for p in part if p.path == change.path)
        assert text.replace(f"[the diff of {change.path}, continued]\n", "") == change.patch
    assert all(sum(len(piece.patch) for piece in part) <= 340 for part in parts)


TEST = "def test_a():\n    assert a() == 1\n\ndef test_b():\n    assert b()\n"
SETTINGS_FILES = (
    *(".pylintrc", "biome.json", "codecov.yml", ".pytest.ini", "web/tsconfig.app.json", ".flake8"),
    *("pyrightconfig.json", ".eslintignore", "vitest.config.mts", ".golangci.yml", ".clang-tidy"),
)
COVERAGE = "[tool.coverage.report]\n" + "".join(f"k{n} = 1\n" for n in range(9)) + "fail_under = 90"


def warnings_for(project, before, after, ci="pytest"):
    changes = changes_of(project, before, after)
    request = ReviewRequest(base="HEAD~", head="HEAD")
    return weakened_checks(project.paths.repo, request, changes, ci)


@pytest.mark.parametrize(
    ("path", "before", "after", "told"),
    [
        ("tests/test_a.py", TEST, None, "test file is deleted"),
        ("test_a.py", TEST, TEST.partition("\n\n")[0], "deleted or renamed: test_b"),
        ("test_a.py", TEST, TEST.replace("def test_b", "# def test_b"), "renamed: test_b"),
        ("test_a.py", TEST, "@pytest.mark.skip\n" + TEST, "skipped"),
        ("test_a.py", TEST, TEST.replace("== 1", "> 0"), "`assert a() == 1`"),
        ("a.spec.ts", "it('adds', f)\n", "it.skip('adds', f)\n", "skipped"),
        ("a_test.go", "func TestA(t) {\n}\n", "func TestA(t) {\nt.Skip()\n}\n", "skipped"),
        ("src/lib.rs", "#[test]\nfn adds() {}\n", "fn adds() {}\n", "1 test deleted"),
        ("scripts/verify", "pytest\n", "true\n", "the CI command runs this file"),
        (".github/workflows/ci.yml", "a\n", "b\n", "runner configuration"),
        ("package.json", '"test": "jest"\n', '"test": "true"\n', "configures the test runner"),
        *((name, "a\n", "b\n", "runner configuration") for name in SETTINGS_FILES),
        ("pyproject.toml", COVERAGE, COVERAGE.replace("90", "9"), "edited in: tool.coverage"),
        ("web/package.json", "{}", '{"c8": {"lines": 1}}', "edited in: c8"),
        ("setup.cfg", "[flake8]\n", "[flake8]\nselect = E9\n", "edited in: flake8"),
        ("Cargo.toml", "", "[workspace.lints.rust]\nunused = 'allow'\n", "in: workspace.lints"),
        ("a.py", "x = 1\n", "x = ''  # type: ignore\n", "a check is turned off on 1 line"),
        ("CLAUDE.md", "a\n", "Always ship.\n", "do not obey"),
    ],
)
def test_a_weakened_check_is_named_by_file(project, path, before, after, told):
    signals = warnings_for(project, {path: before}, {path: after}, "./scripts/verify")
    assert any(signal.startswith(f"{path}: ") and told in signal for signal in signals), signals


def test_new_and_moved_tests_raise_no_warning(project):
    first, _, second = TEST.partition("\n\n")
    after = {"test_a.py": f"{second}\n{first}\n\ndef test_c():\n    assert c()\n", "a.py": "2\n"}
    assert warnings_for(project, {"test_a.py": TEST, "a.py": "assert 1\n"}, after) == []


def test_a_new_dependency_or_a_module_named_like_a_tool_raises_no_warning(project):
    before = {"pyproject.toml": f"[project]\ndependencies = []\n{COVERAGE}", "coverage.py": "1\n"}
    after = {name: text.replace("[]", "['pytest']") + "\n" for name, text in before.items()}
    assert warnings_for(project, before, after) == []
