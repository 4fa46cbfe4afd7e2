"""What a model with no known price used is shown in tokens, and never as $0.00."""

import pytest

from gitteam.demo.script import reviewer, ship
from gitteam.gate.landers.pull_text import describe
from gitteam.model.ledger import read_entries, total_of
from gitteam.team.user.estimate import estimate
from gitteam.text import cost_text
from tests.support.team import add_easy_task, add_task, make_team


def configure(project, review_model):
    settings = f'ci = "true"\nmodel = "my-local-model"\nreview_model = "{review_model}"\n'
    project.commit({".gitteam/config.toml": settings})


@pytest.mark.slow
def test_a_run_and_its_reports_give_the_tokens(project, model):
    configure(project, "my-local-model")
    team = make_team(project)
    add_easy_task(team, model, "a")
    run = project.gitteam("run", "--yes")
    usd, tokens = total_of(read_entries(team.paths.ledger))
    assert usd == 0 < tokens
    project.gitteam("report", "--output", "report.html")
    for text in (
        run.stdout + run.stderr,
        *(project.gitteam(command).stdout for command in ("status", "log", "cost")),
        (project.root / "report.html").read_text(),
        describe([team.board.get("a")], team.paths.ledger)[1],
    ):
        assert f"{tokens:,} unpriced tokens" in text and "$0.00" not in text


async def test_a_review_gives_the_tokens(project, model):
    configure(project, "my-local-model")
    (project.root / "README.md").write_text("Changed.\n")
    model.on(reviewer(), ship())
    review = await make_team(project).review("HEAD")
    assert review.cost_usd == 0 and review.unpriced_tokens > 1000


def test_an_estimate_for_a_mix_of_models_gives_both_parts(project):
    configure(project, "opus")
    team = make_team(project)
    task = add_task(team, "a")
    both = estimate(team.paths, team.config, {"a": task})
    assert both.cost_text.startswith("roughly $0.24 + 981,000 unpriced tokens")


def test_a_cost_names_only_the_parts_that_it_has():
    assert cost_text(0, 0) == "$0.00"
    assert cost_text(0, 1200) == "1,200 unpriced tokens"
    assert cost_text(1.5, 1200) == "$1.50 + 1,200 unpriced tokens"
