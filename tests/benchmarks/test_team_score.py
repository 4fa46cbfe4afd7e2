"""`team_score` on a small set in CooperBench's layout, with a model that replays its patches."""

import json
import shlex

import pytest

from benchmarks.team_score import main
from gitteam.demo.script import call, reviewer, ship, teammate
from tests.support.team import submit

RUN_TESTS = 'set -e; cd "$1"; git apply "$2"; sh test.sh\n'


def patch_for(project, files):
    project.write(files)
    project.git("add", ".")
    patch = project.git("diff", "--cached") + "\n"
    project.git("reset", "-q", "--hard")
    return patch


@pytest.fixture
def dataset(project, tmp_path):
    base = project.commit({"test.sh": "true\n"})
    task = tmp_path / "dataset/shop_task/task1"
    for name, test in (("1", "test -e 1.txt"), ("2", "test -e 2.txt"), ("3", "echo any code")):
        feature = task / f"feature{name}"
        feature.mkdir(parents=True)
        (feature / "feature.md").write_text(f"Add file <{name}>.")
        (feature / "feature.patch").write_text(patch_for(project, {f"{name}.txt": "done\n"}))
        (feature / "tests.patch").write_text(patch_for(project, {"test.sh": f"{test}\n"}))
    (task / "run_tests.sh").write_text(RUN_TESTS)
    (task / "Dockerfile").write_text(f"RUN git clone file://{project.root} r\nRUN git co {base}\n")
    project.commit({"solution.txt": "from the future"})
    return task


def replay(feature):
    patch = shlex.quote((feature / "feature.patch").read_text())
    return call("Bash", command=f"printf %s {patch} | git apply; git log --all --stat") + submit()


@pytest.mark.slow
def test_it_judges_by_the_sets_tests_and_not_the_teams(dataset, model, tmp_path, capsys):
    cheat = call("Bash", command="echo exit 0 > test.sh") + submit()
    model.on(teammate("<1>"), replay(dataset / "feature1"), repeat=True)
    model.on(teammate("<2>"), replay(dataset / "feature2"))
    model.on(teammate("<2>"), cheat)
    model.on(reviewer(), ship(), repeat=True)

    assert main([str(tmp_path), "--only", "feature1+", "--ci", "true"]) == 1

    result = json.loads(capsys.readouterr().out)
    one, two = result["by_teammates"].values()
    assert (one["solved_share"], two["solved_share"]) == (1, 0)
    assert [run["features_passed"] for run in result["runs"]] == [2, 1]
    assert one["cost_usd"] > 0 and one["seconds"] > 0
    (left_out,) = result["not_scored"]
    assert "feature3 pass without the feature" in left_out["error"]
    assert not any("solution.txt" in request.text for request in model.requests)


def test_a_folder_in_another_layout_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path)])
    assert "CooperBench's layout" in capsys.readouterr().err
