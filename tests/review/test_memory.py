"""Later reviews of a branch, through `gitteam review`."""

import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gitteam.cli.main import build_app
from gitteam.demo.script import reviewer, say, ship
from gitteam.errors import GitteamError
from gitteam.review.memory import local
from tests.support.reviews import characters_sent, finding, module, sixty_files, verdict

A, B = module("a"), module("b")
LINE = "a_value_20 = compute(20, 'a')"
BLOCKER = finding("a.py", LINE, "It overflows.")


@pytest.fixture
def review(project, model, monkeypatch):
    """Runs the command on a branch that adds a.py and b.py. The model gives `replies`."""
    project.git("switch", "-qc", "feature")
    project.commit({"a.py": A, "b.py": B})
    monkeypatch.chdir(project.root)

    def review(*replies, options=()):
        model.on(reviewer(), *replies)
        before = len(model.requests)
        arguments = ["review", "--format", "json", *options]
        result = CliRunner().invoke(build_app("review"), arguments, catch_exceptions=False)
        asked = [each for each in model.requests[before:] if each.offers("Verdict")]
        assert len(asked) == len(replies)
        review.message = asked[0].first_message if asked else ""
        return json.loads(result.stdout)

    return review


def ids(result, kind="findings"):
    return [each["id"] for each in result[kind]]


def stored_files():
    return list(Path(os.environ["GITTEAM_HOME"]).rglob("*.json"))


@pytest.mark.slow
def test_a_one_line_push_costs_little_and_an_amend_nothing(project, model):
    project.git("switch", "-qc", "feature")
    files = sixty_files()
    project.commit(files)
    model.on(reviewer(), ship(), repeat=True)
    first = characters_sent(model, lambda: project.gitteam("review"))
    project.commit({"pkg/m30.py": files["pkg/m30.py"].replace("(100,", "(-100,")})
    second = characters_sent(model, lambda: project.gitteam("review"))
    print(f"first {first}, second {second}")
    assert 0 < second <= 0.15 * first
    assert "+m30_value_100 = compute(-100" in model.requests[-1].first_message
    project.git("commit", "-q", "--amend", "-m", "Other words")
    assert characters_sent(model, lambda: project.gitteam("review")) == 0


def test_a_later_review_repeats_no_old_warning_and_few_old_messages(review, project):
    project.commit({"a.py": "x = 1  # noqa\n"}, f"Old\n\n{'Many words. ' * 2000}")
    review(ship())
    assert "a check is turned off" in review.message
    project.commit({"b.py": f"new = 1\n{B}"}, "The newest message")
    review(ship())
    assert "turned off" not in review.message and "The newest message" in review.message
    assert len(review.message) < 6000


def test_a_rebase_keeps_the_verdict_and_moves_the_finding(review, project):
    project.git("switch", "-q", "main")
    project.commit({"old.py": module("old")})
    project.git("rebase", "-q", "main", "feature")
    project.commit({"old.py": module("old").replace("(30,", "(-30,")})
    first = review(verdict(finding("old.py", "compute(-30,"), name="REWORK"))
    project.git("switch", "-q", "main")
    project.commit({"old.py": f"import x\n{module('old')}"})
    project.git("rebase", "-q", "main", "feature")
    later = review()
    assert (later["verdict"], ids(later), later["cost_usd"]) == ("REWORK", ids(first), 0)
    assert (later["findings"][0]["line"], later["commit"]) == (31, project.git("rev-parse", "HEAD"))


@pytest.mark.parametrize("edit", [{"b.py": f"new = 1\n{B}"}, {"a.py": f"new = 1\n{A}"}])
def test_a_carried_blocker_blocks_until_it_is_withdrawn(review, project, edit):
    first = review(verdict(BLOCKER))
    project.commit(edit)
    later = review(ship())
    assert (later["verdict"], ids(later), later["fixed"]) == ("FIX FIRST", ids(first), [])
    assert ("+new = 1" in review.message, "_value_30" in review.message) == (True, False)
    project.write({"b.py": "guard = 1\n"})
    last = review(verdict(withdrawn=ids(first)))
    assert (last["verdict"], ids(last, "withdrawn"), last["fixed"]) == ("SHIP", ids(first), [])


def test_only_a_finding_whose_code_changed_is_fixed(review, project):
    first = review(verdict(BLOCKER, finding("a.py", "a_value_21 = ", "It is unused.")))
    project.write({"a.py": A.replace(LINE, "mended = 1")})
    later = review(ship())
    assert "It overflows." in review.message
    assert (later["verdict"], ids(later, "fixed") + ids(later, "withdrawn")) == ("SHIP", ids(first))
    assert len(later["fixed"]) == 1


def test_a_file_takes_its_findings_out_of_the_change_or_to_its_new_name(review, project):
    first = review(verdict(BLOCKER))
    project.git("mv", "a.py", "c.py")
    [moved] = review(ship())["findings"]
    assert (moved["file"], [moved["id"]]) == ("c.py", ids(first))
    project.git("rm", "-qf", "c.py")
    assert review(ship())["verdict"] == "SHIP"
    assert "left the change: c.py" in review.message


def test_no_verdict_is_not_remembered(review, project):
    first = review(verdict(BLOCKER))
    project.commit({"b.py": "new = 1\n"})
    failed = review(*[say("SHIP")] * 3)
    assert (failed["verdict"], ids(failed)) == (None, ids(first))
    review(ship())
    assert "+new = 1" in review.message


def test_an_objection_to_the_whole_change_is_not_lifted_by_a_part(review, project):
    review(verdict(name="REWORK"))
    project.commit({"b.py": "new = 1\n"})
    review(ship())
    assert LINE in review.message


@pytest.mark.parametrize(
    "cause",
    ["--full", "--model=haiku", "--lens=security", "REVIEW.md", "CLAUDE.md", "damage", "newer"],
)
def test_the_memory_is_not_used(review, project, cause):
    review(verdict(BLOCKER))
    if cause.endswith(".md"):
        project.git("switch", "-q", "main")
        project.commit({cause: "Overflow is fine here.\n"})
        project.git("rebase", "-q", "main", "feature")
    elif not cause.startswith("--"):
        [file] = stored_files()
        damage = {"last": {"verdict": "SHIP"}} if cause == "damage" else {"version": 99}
        file.write_text(json.dumps(json.loads(file.read_text()) | damage))
    assert review(ship(), options=[cause] if cause[0] == "-" else [])["verdict"] == "SHIP"
    assert ("+b_value_1 " in review.message, "overflows" in review.message) == (True, False)


def test_a_review_of_part_of_the_branch_has_its_own_memory(review, project):
    review(verdict(BLOCKER))
    project.commit({"a.py": f"new = 1\n{A}"})
    assert review(ship(), options=["b.py"])["verdict"] == "SHIP"
    assert review(ship(), options=["HEAD~1..HEAD"])["verdict"] == "SHIP"
    assert review(ship(), options=["feature", "--base", "main"])["verdict"] == "FIX FIRST"


def test_an_id_survives_moved_lines_and_other_words_without_any_memory(review, project):
    first = review(verdict(BLOCKER, finding("a.py", LINE, "Another matter entirely.")))
    assert len(set(ids(first))) == 2
    stored_files()[0].unlink()
    project.commit({"a.py": f"import x\n{A}"})
    reworded = finding("a.py", LINE, "Too large a number.", "major")
    [result] = review(verdict(reworded), options=["--format=sarif"])["runs"][0]["results"]
    assert result["partialFingerprints"] == {"primaryLocationLineHash": ids(first)[0]}
    assert (result["ruleId"], result["level"]) == ("finding", "warning")


def test_an_answer_is_weighed_once(review):
    [name] = ids(review(verdict(BLOCKER)))
    kept = review(verdict(BLOCKER), options=["--answer", f"{name}=The input is small."])
    assert ("The input is small." in review.message, "b_value_1 " in review.message) == (
        True,
        False,
    )
    assert ids(kept) == ids(review()) == [name]
    dropped = review(ship(), options=["--answer", f"{name}=See the caller."])
    assert (dropped["verdict"], ids(dropped, "withdrawn"), dropped["fixed"]) == ("SHIP", [name], [])


def test_a_dismissal_lasts_as_long_as_its_code(review, project):
    [name] = ids(review(verdict(BLOCKER)))
    dismissed = review(options=["--dismiss", name])
    assert (dismissed["verdict"], ids(dismissed), ids(dismissed, "dismissed")) == (
        "SHIP",
        [],
        [name],
    )
    project.commit({"a.py": f"import x\n{A}"})
    for quote in ("compute(20,", f"{LINE}\na_value_21"):
        again = review(verdict(finding("a.py", quote, "An overflow occurs.")), options=["--full"])
        assert (again["verdict"], ids(again, "dismissed")) == ("SHIP", [name])
    project.commit({"a.py": A.replace(LINE, "a_value_20 = eval(text)")})
    assert review(verdict(finding("a.py", "eval(text)", "It overflows.")))["verdict"] == "FIX FIRST"


def test_dismissing_one_finding_leaves_another_on_its_line(review):
    other = finding("a.py", LINE, "The name is shadowed by an import.")
    one, two = ids(review(verdict(BLOCKER, other)))
    assert ids(review(options=["--dismiss", one])) == [two]
    again = review(verdict(other, BLOCKER), options=["--full"])
    assert (again["verdict"], ids(again)) == ("FIX FIRST", [two])


@pytest.mark.parametrize("severity", ["minor", "blocker"])
def test_a_dismissal_hides_no_other_blocker_on_its_line(review, severity):
    [name] = ids(review(verdict(finding("a.py", LINE, "This compute call is slow.", severity))))
    other = finding("a.py", LINE, "This gives compute the input of a stranger.")
    later = review(verdict(other), options=["--dismiss", name, "--full"])
    assert (later["verdict"], ids(later, "dismissed")) == ("FIX FIRST", [name])


def test_a_dismissal_can_be_taken_back(review):
    [name] = ids(review(verdict(BLOCKER)))
    assert review(options=["--dismiss", name])["verdict"] == "SHIP"
    restored = review(verdict(BLOCKER), options=["--restore", name])
    assert (restored["verdict"], ids(restored), restored["dismissed"]) == ("FIX FIRST", [name], [])


def test_a_file_that_was_skipped_is_read_whole_once_it_is_not(review, project):
    project.commit({"x.lock": module("x", 330)})
    assert review(ship())["skipped"]
    project.commit({"x.lock": module("x", 280)})
    review(ship())
    assert "+x_value_1 " in review.message


def test_a_file_with_an_odd_name_is_remembered(review, project):
    name = "é *[x]\n.py"
    project.commit({name: "odd = 1\r\n", os.fsdecode(b"\xff.py"): "x = 1\n"})
    first = review(verdict(finding(name, "odd = 1")))
    assert ids(review()) == ids(first)


def test_an_unknown_id_is_refused_and_nothing_is_stored(review):
    [name] = ids(review(verdict(BLOCKER)))
    with pytest.raises(GitteamError, match="no finding `abc`"):
        review(options=["--dismiss", name, "--dismiss", "abc"])
    assert ids(review()) == [name]


def test_the_memory_is_bounded_and_optional(review, project, monkeypatch):
    monkeypatch.setattr(local, "MAX_FILES", 1)
    review(ship())
    review(ship(), options=["a.py"])
    assert len(stored_files()) == 1
    monkeypatch.setenv("GITTEAM_HOME", str(project.root / "a.py" / "data"))
    assert review(ship())["verdict"] == "SHIP"
