import json

import pytest

from benchmarks.review_score import count_matches, main
from gitteam.demo.script import call, holder_of, reviewer, say


def test_nothing_counts_twice_and_no_match_is_lost_to_order():
    assert count_matches([(0, 0), (1, 0), (2, 0)]) == 1
    assert count_matches([(0, 0), (0, 1)]) == 1
    assert count_matches([(0, 0), (0, 1), (1, 0)]) == 2


def test_it_scores_by_place_and_meaning(project, model, tmp_path, capsys):
    base = project.git("rev-parse", "HEAD")
    head = project.commit({"a.py": "one\ntwo\nthree\nfour\nfive\n"})
    project.git("clone", "-q", "--bare", ".", str(tmp_path / "shop.git"))
    labels = [
        {"path": "a.py", "note": "Label one", "side": "right", "from_line": 1, "to_line": 1},
        {"path": "a.py", "note": "Label two", "side": "right", "from_line": 2, "to_line": 3},
        {"path": "a.py", "note": "Other side", "side": "left", "from_line": 5, "to_line": 5},
        {"path": "b.py", "note": "Other file", "side": "right", "from_line": 5, "to_line": 5},
    ]
    sample = {"source_commit": base, "target_commit": head, "comments": labels}
    urls = [f"file://{tmp_path}/{name}/pull/1" for name in ("shop", "shop", "gone")]
    dataset = tmp_path / "labels.json"
    dataset.write_text(json.dumps([sample | {"githubPrUrl": url} for url in urls]))
    findings = [
        {"severity": "minor", "file": "a.py", "quote": quote, "problem": f"About {quote}"}
        for quote in ("one", "three", "five")
    ]
    model.on(reviewer(), call("Verdict", verdict="SHIP", summary="", findings=findings))
    model.on(reviewer(), say("No verdict."), repeat=True)
    model.on(holder_of("Same", "Pair 2\nA: About three\nB: Label two"), call("Same", pairs=[2]))

    assert main([str(dataset)]) == 1
    result = json.loads(capsys.readouterr().out)
    assert (result["scored"], result["without_verdict"]) == (2, 1)
    assert (result["precision"], result["recall"]) == (0.3333, 0.125)
    assert (result["line_precision"], result["line_recall"]) == (0.6667, 0.25)
    assert result["cost_usd"] > 0
    assert [each["url"] for each in result["not_scored"]] == urls[2:]
    assert not any("Label" in each.text for each in model.requests if "Verdict" in each.tools)


def test_a_file_in_another_format_is_named(tmp_path, capsys):
    (tmp_path / "labels.json").write_text('[{"comments": []}]')
    with pytest.raises(SystemExit):
        main([str(tmp_path / "labels.json")])
    assert "githubPrUrl" in capsys.readouterr().err
