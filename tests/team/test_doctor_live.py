"""`gitteam doctor --live`, against scripted models and the loopback GitHub."""

import re

import pytest

from gitteam.demo.script import call, holder_of, say
from tests.support.script import http_error
from tests.support.team import make_team

PING = call("Ping", word="ready")


async def live_checks(project, name, **settings):
    checks = await make_team(project, **settings).diagnose(run_ci=False, live=True)
    return [check for check in checks if check.name == name]


def test_each_model_gets_one_small_request_and_its_cost_is_named(project, model, serve_vendor):
    other = serve_vendor("openai-chat")
    role = "---\nname: helper\ndescription: Helps.\nmodel: openai-chat:my-own\n---\nHelp.\n"
    project.commit({"CLAUDE.md": "house rules", ".gitteam/agents/helper.md": role})
    project.write({".gitteam/config.toml": 'ci = "true"\n'})
    project.gitteam("doctor", "--skip-ci")
    assert not model.requests and not other.requests

    for server in (model, other):
        server.on(holder_of("Ping"), PING, repeat=True)
    output = project.gitteam("doctor", "--skip-ci", "--live").stdout

    sonnet, opus, own = (line for line in output.splitlines() if line.startswith("ok   model"))
    assert "sonnet" in sonnet and "opus" in opus and "for $0.00" in opus
    assert "openai-chat:my-own" in own and own.endswith("unpriced tokens")
    assert re.search(r"ok +cost +\$0\.\d+ \+ [\d,]+ unpriced tokens in all", output)
    assert (len(model.requests), len(other.requests)) == (2, 1)
    for request in model.requests:
        assert request.tools == ["Ping"] and len(str(request.body)) < 2000
        assert "house rules" not in str(request.body)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (say("Ping!"), ["no valid tool call", "Ping!", "$0.00", "calls tools"]),
        (call("Ping", wrong=1), ["no valid tool call"]),
        (http_error(401, "authentication_error", "bad key"), ["bad key", "ANTHROPIC_API_KEY"]),
        (http_error(404, "not_found_error", "no such model"), ["no such model", "`model`"]),
        (http_error(529, "overloaded_error", "busy"), ["busy", "try again"]),
    ],
)
async def test_a_failure_has_its_cause_and_fix_and_hides_no_other(project, model, reply, words):
    model.on(holder_of("Ping"), reply, PING)
    failed, passed = await live_checks(project, "model")
    assert (failed.ok, passed.ok, len(model.requests)) == (False, True, 2)
    for word in ("sonnet", *words):
        assert word in failed.text + failed.fix


async def test_a_missing_key_and_a_server_that_is_down(project):
    down, keyless = await live_checks(project, "model", review_model="gemini:any")
    assert not down.ok and "cannot be reached" in down.text and "is running" in down.text
    assert not keyless.ok and "GEMINI_API_KEY" in keyless.fix


async def test_a_model_that_reasons_gets_no_longer_than_another(project, serve_vendor):
    serve_vendor("openai").on(holder_of("Ping"), PING.after(5))
    name = "openai:gpt-5.4"
    [check] = await live_checks(project, "model", model=name, review_model=name, model_timeout=1)
    assert not check.ok and "in 1 s" in check.text and "model_timeout" in check.text


async def test_a_subagent_that_falls_back_needs_no_key(project, serve_vendor, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    project.write(
        {".claude/agents/scout.md": "---\nname: scout\ndescription: Looks.\nmodel: haiku\n---\n"}
    )
    serve_vendor("openai").on(holder_of("Ping"), PING)
    [check] = await live_checks(project, "model", model="openai:gpt-5.4")
    assert check.ok


async def test_the_forge_is_read_once(project, github, monkeypatch):
    (forge,) = await live_checks(project, "forge")
    assert forge.ok and "acme/shop" in forge.text
    assert len(github.calls) == 1

    monkeypatch.setenv("GITHUB_TOKEN", "revoked")
    (forge,) = await live_checks(project, "forge")
    assert not forge.ok and "401" in forge.text and "token" in forge.fix.lower()


@pytest.mark.parametrize("land", ["local", "pr"])
async def test_having_no_forge_fails_only_if_changes_land_there(project, land):
    (forge,) = await live_checks(project, "forge", land=land)
    assert forge.ok == (land == "local") and "GitHub repository" in forge.text


async def test_an_outside_agent_makes_the_request_itself(project, model, real_agents):
    model.on(holder_of("Ping"), PING, repeat=True)
    checks = await live_checks(project, "model", agent="claude-code")
    assert all(check.ok and "claude-code" in check.text for check in checks), checks
    assert len(model.requests) == len(checks) == 2
