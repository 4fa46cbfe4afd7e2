from gitteam.board.board import Board
from gitteam.demo.script import call
from gitteam.paths import data_home
from tests.support.agent_bench import Bench, role
from tests.support.project import Project


async def test_memory_of_scope_user_is_shared_across_repositories(bench, model, tmp_path):
    board, learner = Board(bench.paths), role(memory="user")
    board.write_note("memory/worker", "- From release 0.1.\n", by="worker-1")
    bench.restart(options={"board": board})
    token = "ghp_" + "aB3dE6gH9" * 4
    await bench.result(call("Remember", lesson=f"Quote paths. {token}"), role=learner)
    assert "From release 0.1." in model.requests[-1].system
    assert token not in (data_home() / "memory/worker.md").read_text()
    assert "Quote" not in board.notes()["memory/worker"]

    other = Bench(Project.create(tmp_path / "other"), model)
    for prompt, scope in (("As user.", "user"), ("As project.", "project")):
        model.on(lambda request: True, call("Glob", pattern="*"))
        await other.run(prompt, conversation=scope, role=role(memory=scope, max_turns=1))
        assert ("Quote paths." in model.requests[-1].system) == (scope == "user")
        assert "From release 0.1." not in model.requests[-1].system
    await other.close()
