import pytest

from benchmarks import real_conflicts

HEADER = "diff --git a/list.txt b/list.txt\n--- a/list.txt\n+++ b/list.txt\n"
HUNKS = (
    "@@ -5,2 +5,3 @@\n five\n+first\n six\n",
    "@@ -5,2 +5,3 @@\n five\n+second\n six\n",
    "@@ -5,2 +5,2 @@\n five\n-six\n+SIX\n",
    "@@ -20 +20 @@\n-twenty\n+TWENTY\n",
)


@pytest.fixture
def figures(tmp_path, monkeypatch):
    for number, hunk in enumerate(HUNKS):
        feature = tmp_path / f"shop_task/task1/feature{number}"
        feature.mkdir(parents=True)
        (feature / "feature.patch").write_text(HEADER + hunk)
    monkeypatch.setenv(real_conflicts.FOLDER_VARIABLE, str(tmp_path))
    return lambda: list(real_conflicts.measure(tmp_path))


def test_it_counts_the_conflicts_in_which_both_only_inserted(figures):
    share, lost = figures()
    assert (share.measured, lost.met) == ("33% (1 of 3; 6 pairs in all)", True)


def test_it_notices_a_merge_that_drops_a_side(figures, monkeypatch):
    monkeypatch.setattr(real_conflicts, "keep_both", lambda base, first, second: first)
    assert figures()[1].measured == "3"
