"""The real Claude Code at its subscription's usage limit, against the scripted model."""

import json
import time

import pytest

from gitteam.demo.script import ship
from gitteam.events import Notice, events_of_type
from tests.support.script import http_error
from tests.support.team import add_task, coder_of, make_team, reviewer_of, submit, write

pytestmark = pytest.mark.usefixtures("real_agents")


def usage_limit(seconds):
    limit = {"status": "rejected", "representative-claim": "five_hour"}
    limit["reset"] = str(int(time.time()) + seconds)
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    return http_error(429, "rate_limit_error", headers=headers)


async def test_an_unattended_run_ends_and_an_attended_one_waits(project, model, home, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    sign_in = {"accessToken": "dummy-token", "expiresAt": 2**53, "scopes": ["user:inference"]}
    (home / ".claude").mkdir()
    (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": sign_in}))
    team = make_team(project, agent="claude-code")
    add_task(team, "a")
    limits = (lambda _: usage_limit(3600), lambda _: usage_limit(4))
    model.on(coder_of("a"), *limits, write("a.txt") + submit())
    model.on(reviewer_of("a"), ship())

    ended = await team.run()
    assert ended.exit_code == 1 and "resets at" in ended.reason
    assert team.board.get("a").status == "in_progress"

    assert (await team.run(attended=True)).exit_code == 0
    assert team.board.get("a").rounds == 1
    assert any("resets at" in each.text for each in events_of_type(team.paths.events, Notice))
