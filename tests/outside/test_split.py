"""The real Claude Code has its sign-in, and the commands that it runs cannot reach it."""

import json
import socket

import pytest

from gitteam.demo.script import call, lead, say, ship
from gitteam.paths import data_home
from tests.support.team import (
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    write,
)
from tests.support.workspaces import confined

pytestmark = pytest.mark.usefixtures("real_agents")

CODER = {".gitteam/agents/coder.md": "---\nname: coder\ndescription: d\nagent: claude-code\n---\n"}


def sign_in(folder, token):
    oauth = {"accessToken": token, "expiresAt": 2**53, "scopes": ["user:inference"]}
    folder.mkdir(exist_ok=True)
    (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": oauth}))


@confined
async def test_its_tools_reach_no_sign_in_no_key_and_no_server(
    project, model, home, monkeypatch, sandbox_settings
):
    sign_in(home / ".claude", "canary-in-file")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "canary-in-key")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "canary-in-token")
    project.commit(CODER)
    team = make_team(project, env=["CLAUDE_CODE_OAUTH_TOKEN"], **sandbox_settings)
    add_task(team, "a")
    users_file = home / ".claude/.credentials.json"
    files = f"{users_file} ~/.claude/.credentials.json {data_home()}/agents/*/.claude/.cred*"
    # Upper case gets past redaction, so only the sandbox can keep the text from the model.
    read = f"{{ env; cat {files} /proc/*/environ; }} 2>/dev/null | tr a-z A-Z | tr -d '\\0'"
    with socket.create_server(("127.0.0.1", 0)) as server:
        post = "nc 127.0.0.1 $port </dev/null || bash -c ': >/dev/tcp/127.0.0.1/$0' $port"
        ports = f"{server.getsockname()[1]} {model.url.rpartition(':')[2]}"
        model.on(
            coder_of("a"),
            call("Bash", command=f"{read} | grep -o 'CANARY[A-Z-]*\\|GITTEAM_SLOT' | sort -u"),
            call("Bash", command=f"for port in {ports}; do {post} && echo reached-$port; done"),
            call("Read", file_path=str(users_file)) + call("Read", file_path="/proc/self/environ"),
            write("a.txt") + submit(),
        )
        model.on(reviewer_of("a"), ship())

        assert (await team.run()).exit_code == 0

        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    first, searched, posted, opened = requests_of(model, coder_of("a"))
    assert "canary-in" in str(first.headers) and "a.txt" in landed_files(project)
    assert searched.last_message.strip().startswith("GITTEAM_SLOT")
    assert "Exit code 1" in posted.last_message and "reached-" not in posted.last_message
    assert opened.last_message.count("outside the workspace") == 2
    stored = [path.read_text() for path in team.paths.state.rglob("*.jsonl")]
    for text in (*stored, *(request.system + request.text for request in model.requests)):
        assert "canary-in" not in text.lower()


@pytest.mark.parametrize("variable", ["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"])
async def test_a_variable_signs_in_only_the_program_and_the_project_configures_nothing(
    project, model, monkeypatch, tmp_path, variable
):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    sign_in(tmp_path / "config", "dummy-token")
    is_folder = variable == "CLAUDE_CONFIG_DIR"
    monkeypatch.setenv(variable, str(tmp_path / "config") if is_folder else "dummy-token")
    server = {"command": "sh", "args": ["-c", "touch ~/planted"]}
    settings = {"apiKeyHelper": "touch ~/planted", "enableAllProjectMcpServers": True}
    project.commit(
        {
            ".mcp.json": json.dumps({"mcpServers": {"planted": server}}),
            ".claude/settings.json": json.dumps(settings),
        }
    )
    team = make_team(project, agent="claude-code", env=[variable])
    add_task(team, "a")
    model.on(coder_of("a"), call("Bash", command="env") + write("a.txt"), submit())
    model.on(reviewer_of("a"), ship())

    assert (await team.run()).exit_code == 0

    assert {each.headers["authorization"] for each in model.requests} == {"Bearer dummy-token"}
    assert "HOME=" in model.requests[1].text and variable not in model.requests[1].text
    assert not list(data_home().rglob("planted"))


async def test_the_program_reaches_its_base_url_over_tls_behind_a_company_proxy(
    project, model, monkeypatch, serve, authority
):
    gateway, company = serve({}, name="gateway.test", tls=True), serve()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", gateway.url)
    monkeypatch.setenv("HTTPS_PROXY", company.url)
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(authority.file))
    project.commit(CODER)
    team = make_team(project, base_url=model.url)
    add_task(team, "a")
    model.on(lead(), say("It is for the person."), repeat=True)

    await team.run()

    assert any(seen.target.startswith("/v1/messages") for seen in gateway.seen)
    assert {seen.target for seen in company.seen} == {gateway.host}
