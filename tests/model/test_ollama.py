"""gitteam against a real Ollama. The model is too small to work, and gitteam must survive that."""

from tests.support.ollama_fixtures import ADDRESS
from tests.support.team import add_task, make_team


async def test_both_endpoints_get_a_true_diagnosis_and_a_run_lands_nothing(
    project, ollama, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", ADDRESS)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{ADDRESS}/v1")
    start = project.git("rev-parse", "main")
    for prefix in ("", "openai-chat:"):
        names = {"model": f"{prefix}small", "review_model": f"{prefix}absent"}
        team = make_team(project, **names, model_timeout=900)  # This model may write on and on.
        checks = await team.diagnose(run_ci=False, live=True)
        small, absent = (check for check in checks if check.name == "model")
        assert small.ok or "made no valid tool call" in small.text, small
        assert "unpriced tokens" in small.text
        assert not absent.ok and "not found" in absent.text and "model" in absent.text

        add_task(team, f"task{len(prefix)}")
        name = f"{prefix}small"
        result = await make_team(project, model=name, review_model=name, max_turns=1).run()
        assert result.exit_code == 1 and not result.completed, result
        assert {each.task.status for each in result.remaining} == {"parked"}
        assert result.unpriced_tokens > 0
    assert project.git("rev-parse", "main") == start
