"""Teams that mix vendors, and users who have a key for only one of the others."""

import asyncio
import json
import re
import subprocess
import sys

import pytest

from gitteam.agent.outside.presets import program_for
from gitteam.config import Config
from gitteam.demo.script import call, fix_first, holder_of, lead, reviewer, say, ship, teammate
from gitteam.errors import GitteamError
from gitteam.events import Notice
from gitteam.model.choice import key_variables, review_model
from gitteam.model.prices import Model
from tests.support.agent_bench import role, until
from tests.support.script import anyone, http_error
from tests.support.team import landed_files, submit, write

IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def imported_sdks(result):
    return set(re.findall(r"\| +(openai|anthropic)$", result.stderr, re.MULTILINE))


@pytest.fixture
def no_claude(monkeypatch, model):
    monkeypatch.delenv("ANTHROPIC_API_KEY")


@pytest.mark.slow
def test_a_team_of_three_vendors_lands_a_task(project, model, serve_vendor):
    openai, gemini = serve_vendor("openai"), serve_vendor("gemini")
    project.configure(
        ci="test -f a.txt || test ! -e broken",
        model="openai:gpt-5.4",
        review_model="gemini:gemini-3.5-flash",
    )
    project.gitteam("task", "add", "Add a.txt")
    look = call("Agent", prompt="Look around.", subagent_type="explore")
    openai.on(teammate(), look + call("Bash", command="env"), write("a.txt") + submit())
    model.on(anyone("Look around."), say("Only a README."))
    gemini.on(reviewer(), call("Read", file_path="a.txt"), ship())

    project.gitteam("run", "--yes")

    assert landed_files(project) == {"a.txt"}
    shown = openai.requests[1].last_message
    assert "Only a README." in shown and "PATH=" in shown and "_API_KEY" not in shown
    assert "haiku" in model.requests[0].body["model"]
    keys = {openai: openai.key, gemini: gemini.key, model: "dummy-key-for-tests"}
    for server in keys:
        sent = json.dumps([[request.headers, request.body] for request in server.requests])
        assert [key for key in keys.values() if key in sent] == [keys[server]]
    calls = [json.loads(line) for line in project.paths.ledger.read_text().splitlines()]
    assert len({each["model"] for each in calls}) == 3 and all(each["cost_usd"] for each in calls)


@pytest.mark.slow
def test_the_line_that_gitteam_suggests_is_enough(project, no_claude, serve_vendor):
    gemini = serve_vendor("gemini")
    project.configure(ci="true")
    refused = project.gitteam("run", "Add a file", "--yes", expect=None)
    [line] = re.findall(r'model = "gemini:.*"', refused.stderr)
    project.write({".gitteam/config.toml": f'ci = "true"\n{line}\n'})
    look = call("Agent", prompt="Look around.", subagent_type="explore")
    plan = call("TaskCreate", title="Add a.txt", body="Write it.")
    gemini.on(anyone("Look around."), say("Only a README."))
    gemini.on(teammate(), look, write("a.txt", "dome\n") + submit(), write("a.txt") + submit())
    gemini.on(reviewer(), fix_first("a.txt", "dome"), ship())
    gemini.on(lead(), plan, say("Done."), repeat=True)

    result = project.gitteam("run", "Add a file", "--yes", env=IMPORTS)

    assert landed_files(project) == {"a.txt"} and imported_sdks(result) == {"openai"}
    assert any(map(holder_of("Objections"), gemini.requests))
    assert len({request.body["model"] for request in gemini.requests}) == 1


@pytest.mark.slow
def test_a_review_checks_only_its_own_models_key(project, no_claude, serve_vendor):
    openai = serve_vendor("openai-chat")
    openai.on(reviewer(), ship())
    project.git("switch", "-c", "change")
    project.commit({"a.txt": "new\n"})
    missing = project.gitteam("review", "--model", "gemini:gemini-3.5-flash", expect=None)
    assert "GEMINI_API_KEY is not set" in missing.stderr
    assert "SHIP" in project.gitteam("review", "--model", "openai-chat:gpt-5.4").stdout


@pytest.mark.slow
def test_board_commands_and_claude_do_not_import_openai(project):
    assert imported_sdks(project.gitteam("task", "list", env=IMPORTS)) == set()
    code = (
        "import gitteam.api as a, gitteam.model.providers as p; p.connect(a.Config(), 'anthropic')"
    )
    command = [sys.executable, "-X", "importtime", "-c", code]
    assert imported_sdks(subprocess.run(command, capture_output=True, text=True)) == {"anthropic"}


def test_init_gives_the_line_too(project, no_claude, serve_vendor):
    serve_vendor("gemini")
    assert 'model = "gemini:' in project.gitteam("init").stdout


async def test_a_missing_key_names_all_that_needs_it(bench, project, no_claude, serve_vendor):
    serve_vendor("gemini")
    text = "---\nname: coder\ndescription: Codes.\nmodel: sonnet\n---\n"
    project.write({".claude/agents/coder.md": text})
    bench.restart(review_model="opus")
    with pytest.raises(GitteamError) as raised:
        bench.agents.check_credentials([bench.agents.roles.get(n) for n in ("lead", "coder")])
    for words in ('model = "gemini:', "without `review_model`", ".claude/agents/coder.md"):
        assert words in raised.value.fix


def test_only_the_default_reviewer_follows_the_other_vendor(monkeypatch):
    config = Config(model="openai:gpt-5.4")
    assert review_model(config) == "opus"
    assert key_variables(config) == ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert review_model(config) == "openai:gpt-5.4"
    assert review_model(config.override(review_model="opus")) == review_model(Config()) == "opus"


def test_names():
    assert Model.named("OpenAI-Chat:hf.co/a/b:Q4", "vertex") == Model("hf.co/a/b:Q4", "openai-chat")
    assert Model.named("qwen3:8b", "anthropic") == Model("qwen3:8b", "anthropic")
    with pytest.raises(GitteamError, match="lacks a name"):
        Model.named("gemini:", "anthropic")


def test_a_role_that_names_a_vendor_runs_in_the_built_in_loop(bench):
    assert program_for(role(model="openai:gpt-5.4"), Config(agent="claude-code")) is None
    bench.restart(agent="claude-code", model="openai:gpt-5.4")
    with pytest.raises(GitteamError, match="does not know the model `openai:"):
        bench.agents.check_credentials([role()])


async def test_a_rate_limit_at_one_vendor_holds_up_no_other(bench, model, serve_vendor):
    serve_vendor("openai").on(anyone(), http_error(429, headers={"retry-after": "100"}))
    model.on(anyone(), say("Done."))
    limited = asyncio.create_task(bench.run(role=role(model="openai:gpt-5.4"), conversation="a"))
    await until(lambda: bench.events(Notice))
    async with asyncio.timeout(60):
        assert (await bench.run(conversation="b")).text == "Done."
    assert limited.cancel()
    await asyncio.wait([limited])


async def test_anthropics_web_tools_are_left_out_with_a_warning(bench, serve_vendor):
    server = serve_vendor("openai")
    server.on(anyone(), say("Done."))
    bench.restart(model="openai:gpt-5.4", network=True)
    await bench.run(role=role(tools=("Read", "WebSearch")))
    assert server.requests[0].tools == ["Read"]
    assert "does not offer its tool web_search" in bench.events(Notice)[0].text
