import json

import pytest

from gitteam.agent.outside.presets import program_for
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.roles.library import load_roles
from tests.support.agent_bench import role


def denying(rule, **more):
    return json.dumps({"permissions": {"deny": [rule]}, **more})


def stop_hook(command):
    return {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}


@pytest.fixture
def managed(tmp_path, monkeypatch):
    (folder := tmp_path / "managed/managed-settings.d").mkdir(parents=True)
    monkeypatch.setattr("gitteam.guards.settings.MANAGED_FOLDER", folder.parent)
    return folder.parent


def test_rules_come_from_every_file_that_claude_code_reads(
    project, guards_of, managed, tmp_path, monkeypatch
):
    (moved := tmp_path / "moved").mkdir()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(moved))
    (moved / "settings.json").write_text(denying("Bash(user)"))
    (managed / "managed-settings.json").write_text(denying("Bash(managed)"))
    (managed / "managed-settings.d/10.json").write_text(denying("Bash(part)"))
    project.write(
        {
            ".claude/settings.json": "\ufeff" + denying("Bash(shared)") + "\r\n",
            ".claude/settings.local.json": denying("Bash(local)").encode("utf-16"),
            "server/.claude/settings.json": denying("Bash(here)"),
        }
    )
    monkeypatch.chdir(project.root / "server")
    patterns = [rule.pattern for rule in guards_of().policy.restrictions]
    assert patterns == ["user", "shared", "local", "here", "managed", "part"]
    left = guards_of(skip_guards=("Bash(",)).policy.restrictions
    assert [rule.pattern for rule in left] == ["managed", "part"]


def test_guards_that_a_sparse_checkout_leaves_out_still_count(project, guards_of):
    settings = denying("Bash(curl *)", **stop_hook("sh scripts/check.sh"))
    project.commit({".claude/settings.json": settings, "scripts/check.sh": "exit 2", "lib/a": ""})
    project.git("sparse-checkout", "set", "lib")
    guards = guards_of()
    assert [rule.text for rule in guards.policy.restrictions] == ["Bash(curl *)"]
    assert guards.hooks.hooks[0].scripts.files == {"scripts/check.sh": b"exit 2"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"hooks": {,}}', "line 2"),
        (b'{"a": "caf\xe9"}', "not UTF-8"),
        ("[]", "one JSON object"),
        ('{"permissions": ["Bash"]}', "`permissions.deny` should be inside an object"),
        ('{"permissions": {"deny": [1]}}', "a list of strings"),
        (denying("Bash(curl"), "is not a permission rule"),
        ('{"hooks": ["x"]}', "should map events"),
        ('{"env": ["x"]}', "`env` should be an object"),
    ],
)
def test_settings_that_cannot_be_understood_stop_the_run(project, guards_of, text, cause):
    project.write({".claude/settings.json": text})
    with pytest.raises(GitteamError, match=rf"^\.claude/settings\.json.*{cause}"):
        guards_of()


def test_hooks_come_from_plugins_and_can_be_turned_off(project, guards_of, home, managed):
    plugin = home / ".claude/plugins/cache/safe"
    (plugin / "hooks").mkdir(parents=True)
    (plugin / "hooks/hooks.json").write_text(json.dumps(stop_hook("plugin")))
    installed = {"plugins": {"safe@shop": [{"installPath": str(plugin)}]}}
    (home / ".claude/plugins/installed_plugins.json").write_text(json.dumps(installed))
    (managed / "managed-settings.json").write_text(json.dumps(stop_hook("managed")))
    project.write({".gitteam/hooks.json": json.dumps({"TaskCompleted": [{"command": "own"}]})})

    def commands(**settings):
        return [hook.command for hook in guards_of(stop_hook("shared") | settings).hooks.hooks]

    assert commands(enabledPlugins={"safe@shop": True}) == ["own", "shared", "managed", "plugin"]
    assert commands(enabledPlugins={"safe@shop": False}) == ["own", "shared", "managed"]
    assert commands(disableAllHooks=True) == ["own", "managed"]


def test_a_hook_is_left_out_only_if_the_very_same_one_runs(guards_of, home):
    installed = {}
    for name in ("a", "b"):
        plugin = home / ".claude/plugins" / name
        (plugin / "hooks").mkdir(parents=True)
        (plugin / "hooks/hooks.json").write_text(json.dumps(stop_hook("$CLAUDE_PLUGIN_ROOT/check")))
        installed[name] = [{"installPath": str(plugin)}]
    (plugin.parent / "installed_plugins.json").write_text(json.dumps({"plugins": installed}))
    own = [{"command": "check", "async": True}, {"command": "check"}, {"command": "check"}]
    guards = guards_of({"hooks": {"Stop": own}, "enabledPlugins": {"a": True, "b": True}})

    found = guards.hooks.matching("Stop")

    assert [hook.is_async for hook in found] == [True, False, False, False]
    assert [hook.source.name for hook in found[2:]] == ["plugin a", "plugin b"]


def sandboxed(**settings):
    return {"sandbox": {"enabled": True, **settings}}


@pytest.mark.parametrize(
    ("settings", "config", "key"),
    [
        (sandboxed(), {}, None),
        (sandboxed(), {"sandbox": "none"}, "sandbox.enabled"),
        (sandboxed(network={"allowedDomains": ["a.org"]}), {}, None),
        (sandboxed(network={"allowedDomains": ["a.org"]}), {"network": True}, "allowedDomains"),
        (sandboxed(network={"allowedDomains": ["*.a.org"]}), {"hosts": ("b.a.org:81",)}, None),
        (sandboxed(network={"allowedDomains": ["a.org"]}), {"hosts": ("b.org",)}, "allowedDomains"),
        (sandboxed(network={"deniedDomains": ["a.org"]}), {"hosts": ("b.org",)}, None),
        (
            sandboxed(network={"deniedDomains": ["b.a.org"]}),
            {"hosts": ("*.a.org",)},
            "deniedDomains",
        ),
        (sandboxed(filesystem={"denyRead": ["~/", ".env"]}), {}, None),
        (sandboxed(filesystem={"denyRead": ["~/.aws"]}), {"read": ("~/.aws/config",)}, "denyRead"),
        (sandboxed(filesystem={"denyWrite": ["./README.md"]}), {}, "denyWrite"),
        ({"permissions": {"defaultMode": "plan"}}, {}, "defaultMode"),
    ],
)
def test_a_setting_that_cannot_be_kept_is_named(project, guards_of, settings, config, key):
    guards = guards_of(settings)
    conflict = next(guards.limits.conflicts(Config(**config), project.root), None)
    if not key:
        assert conflict is None
        return
    with pytest.raises(GitteamError, match=rf"(?s){key}` in \.claude/settings.json.*skip_guards"):
        guards.refuse(conflict)
    guards_of(skip_guards=(key,)).refuse(conflict)


def test_models_and_mcp_servers_can_be_restricted(guards_of):
    limits = guards_of(
        {
            "availableModels": ["sonnet"],
            "deniedMcpServers": [{"serverName": "db"}, {"serverUrl": "https://*.bad.test/*"}],
            "allowedMcpServers": [{"serverName": "db"}, {"serverCommand": ["node", "docs.js"]}],
        }
    ).limits
    assert limits.model_conflict("claude-sonnet-4-5") is None
    assert "`opus`" in limits.model_conflict("opus").problem
    assert "deniedMcpServers" in limits.server_refusal("db", ["db"], "")
    assert "deniedMcpServers" in limits.server_refusal("x", [], "https://a.bad.test/mcp")
    assert "allowedMcpServers" in limits.server_refusal("other", ["other"], "")
    assert limits.server_refusal("docs", ["node", "docs.js"], "") is None


def test_an_outside_agent_that_would_get_past_a_guard_is_refused(guards_of):
    codex, claude = (program_for(role(agent=name), Config()) for name in ("codex", "claude-code"))
    unconfined = Config(sandbox="none")
    codex.check_guards(guards_of(stop_hook("make test")), unconfined)
    guards = guards_of({"permissions": {"deny": ["Read(.env)"]}})
    claude.check_guards(guards, unconfined)
    codex.check_guards(guards, Config())
    with pytest.raises(GitteamError, match=r"`codex`.*deny Read\(\.env\)"):
        codex.check_guards(guards, unconfined)
    codex.check_guards(guards_of(skip_guards=("agent codex",)), unconfined)


def test_no_role_stands_in_for_one_whose_guard_is_broken(project):
    project.write({".claude/agents/c.md": "---\nname: coder\ndescription: d\nhooks: x\n---\n"})
    with pytest.raises(GitteamError, match=r"c\.md is not loaded\. `hooks`"):
        load_roles(project.root).get("coder")
