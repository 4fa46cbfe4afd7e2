"""Files that are too large for git's own diff still get a true patch, or are said to have none."""

import random
import subprocess

import pytest

from gitteam.git.large_diffs import large_hunks
from gitteam.review.change.diff import read_changes

LINES = [f"line {number}\n" for number in range(400_000)]


@pytest.mark.parametrize("seed", range(40))
def test_the_hunks_turn_the_old_text_into_the_new(project, seed):
    dice = random.Random(seed)
    old = dice.choices([b"a\n", b"\n", b"b\r\n", b"c", b"@@ -1 +1 @@\n"], k=dice.randrange(40))
    new = list(old)
    for _ in range(dice.randint(1, 3)):
        start = dice.randint(0, len(new))
        new[start : start + dice.choice([0, 1, 50])] = dice.choices([b"a\n", b"x"], k=seed % 3)
    new = new if new != old else [*new, b"y"]
    project.write({"f": b"".join(old)})

    hunks = large_hunks(project.repo.git, old, new)

    patch = b"--- a/f\n+++ b/f\n" + hunks
    subprocess.run(["git", "apply", "--unidiff-zero"], input=patch, cwd=project.root, check=True)
    assert (project.root / "f").read_bytes() == b"".join(new)


def test_a_large_file_is_reviewed_unless_much_of_it_changes(project):
    text = "".join(LINES)
    base = project.commit({"edited": text, "scattered": text + "end\n"})
    head = project.commit(
        {
            "edited": text.replace("line 300000\n", "changed\n"),
            "scattered": f"top\n{text}bottom\n",
            "medium": "".join(LINES[:100_000]),
            "new": text.upper(),
            "new.bin": b"\0" + text.encode(),
            "small": "fine\n",
        }
    )

    changes = {change.path: change for change in read_changes(project.repo, base, head)}

    assert {path: change.skip_reason for path, change in changes.items()} == {
        "edited": None,
        "medium": None,
        "new": "its diff is too large",
        "new.bin": "binary file",
        "scattered": "its diff is too large",
        "small": None,
    }
    assert changes["edited"].hunks() == [range(299_998, 300_005)]
    assert changes["edited"].lines("+") == ["changed"]
    assert len(changes["medium"].lines("+")) == 100_000
