"""A rate limit with a known reset makes an attended run wait, and ends an unattended one."""

import asyncio
import time
from datetime import UTC, datetime
from email.utils import formatdate

import pytest

from gitteam.demo.script import ship
from gitteam.events import Notice, events_of_type
from gitteam.model import client, limits
from tests.support.script import http_error
from tests.support.team import add_task, coder_of, make_team, reviewer_of, submit, until, write

IN_A_DAY = int(time.time()) + 24 * 3600
LIMIT = "anthropic-ratelimit"


def limited(headers):
    return http_error(429, "rate_limit_error", headers=headers)


def waits(team):
    return [each for each in events_of_type(team.paths.events, Notice) if "resets at" in each.text]


async def test_an_attended_run_waits_and_carries_on(project, model, monkeypatch):
    monkeypatch.setattr(client, "_longest_wait", lambda _: 0)
    monkeypatch.setattr(limits, "SHORTEST_WAIT_SECONDS", 0)
    team, limit = make_team(project), limited({"retry-after": "0.3"})
    add_task(team, "a")
    model.on(coder_of("a"), limit, write("a.txt") + submit())
    model.on(reviewer_of("a"), limit, ship())

    assert (await team.run(attended=True)).exit_code == 0
    assert len(waits(team)) == 2 and team.board.get("a").rounds == 1


async def test_a_run_can_be_stopped_while_it_waits(project, model):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), limited({"retry-after": "7200"}))
    run = asyncio.create_task(team.run(attended=True))
    await until(lambda: waits(team))
    status = await asyncio.to_thread(project.gitteam, "status")
    assert f"limit until {limits.local_time(waits(team)[0].waits_until)}" in status.stdout
    team.steering.stop()
    assert (await run).reason == "It was stopped."
    assert team.board.get("a").status == "in_progress"


@pytest.mark.parametrize(
    "headers",
    [
        {"retry-after": formatdate(IN_A_DAY, usegmt=True)},
        {f"{LIMIT}-unified-status": "rejected", f"{LIMIT}-unified-reset": str(IN_A_DAY)},
        {
            f"{LIMIT}-requests-remaining": "9",
            f"{LIMIT}-requests-reset": "2999-01-01T00:00:00Z",
            f"{LIMIT}-input-tokens-remaining": "0",
            f"{LIMIT}-input-tokens-reset": datetime.fromtimestamp(IN_A_DAY, UTC).isoformat(),
        },
    ],
)
async def test_an_unattended_run_ends_with_the_reset_and_parks_nothing(project, model, headers):
    team = make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), limited(headers))

    result = await team.run()

    assert result.exit_code == 1 and limits.local_time(IN_A_DAY) in result.reason
    assert team.board.get("a").status == "in_progress"
