"""`gitteam mcp` and a member's socket, driven by the mcp SDK's client."""

import os
import sys
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters

from gitteam.agent.base import ToolResult
from gitteam.agent.outside.mcp_server import member_socket, tool_server
from gitteam.demo.script import fix_first, reviewer, ship
from tests.support.team import add_task, make_team, reviewer_of


def client_of(command, *arguments, cwd=None):
    env = dict(os.environ)
    return Client(StdioServerParameters(command=command, args=list(arguments), env=env, cwd=cwd))


async def test_an_editors_agent_takes_a_task_mails_and_lands_it(project, model):
    project.configure(ci="true", setup="")
    team = make_team(project)
    add_task(team, "a")
    model.on(reviewer_of("a"), fix_first("a.txt", "wrong", "It says wrong."), ship())

    async with client_of(sys.executable, "-m", "gitteam", "mcp", cwd=project.root) as client:

        async def use(tool, fails=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error == fails, result
            return result.content[0].text

        assert "a [pending] Task a" in await use("TaskList")
        assert "not yours" in await use("Submit", fails=True, id="a")
        assert "Field required" in await use("TaskStart", fails=True)
        worktree = Path((await use("TaskStart", id="a")).splitlines()[0].removeprefix("Work in "))
        assert team.board.get("a").owner == "editor"

        await use("SendMessage", to="lead", message="I have a.")
        assert [(m.sender, m.text) for m in team.mailbox.unread("lead")] == [
            ("editor", "I have a.")
        ]
        assert "Members: " in await use("SendMessage", fails=True, to="run", message="stop")
        team.mailbox.send("lead", "editor", "Go ahead.")
        assert [await use("Inbox"), await use("Inbox")] == ["From lead:\nGo ahead.", "No new mail."]

        (worktree / "a.txt").write_text("wrong\n")
        assert "It says wrong." in await use("Submit", fails=True, id="a")
        (worktree / "a.txt").write_text("right\n")
        assert "Landed on main" in await use("Submit", id="a")
        assert project.git("show", "main:a.txt") == "right"

        await use("TaskCreate", title="Next", body="More.", id="b")
        assert not team.board.get("b").approved
        await use("TaskStart", id="b")
        assert "[pending]" in await use("TaskRelease", id="b")
        await use("WriteNote", name="style", text="Use tabs.")
        assert "Use tabs." in await use("Notes")

        project.git("switch", "-q", "-c", "feature")
        project.commit({"feature.txt": "new\n"})
        model.on(reviewer("feature.txt"), ship())
        assert '"verdict": "SHIP"' in await use("Review")


def test_an_editor_cannot_take_a_members_name(project):
    assert "already has a `user`" in project.gitteam("mcp", "--as", "user", expect=2).stderr


async def test_a_members_socket_serves_its_tools_and_is_gone_afterwards():
    async def echo(name, arguments):
        return ToolResult(f"{name} {len(arguments['text'])}")

    server = tool_server([{"name": "Echo", "input_schema": {"type": "object"}}], echo)
    with tempfile.TemporaryDirectory() as folder:
        async with member_socket(server, Path(folder)) as relay:
            for _ in range(2):
                async with client_of(*relay) as client:
                    assert [tool.name for tool in (await client.list_tools()).tools] == ["Echo"]
                    result = await client.call_tool("Echo", {"text": "é" * 500_000})
                    assert result.content[0].text == "Echo 500000"
        assert os.listdir(folder) == []
