"""Gathers the guards from every place that may hold one, once, when a run starts."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.project_files import ProjectFiles
from gitteam.guards.hooks.answers import way_on
from gitteam.guards.hooks.config import TOOL_EVENTS, Hook, parse_hooks
from gitteam.guards.hooks.runner import Hooks
from gitteam.guards.hooks.scripts import find_scripts
from gitteam.guards.limits import Conflict, Limits
from gitteam.guards.policy import Policy
from gitteam.guards.rules import Kind, Rule, parse_rule
from gitteam.guards.settings import (
    Settings,
    Source,
    last_value,
    managed_among,
    plugin_settings,
    read_json,
    read_settings,
)
from gitteam.roles.role import Role
from gitteam.roles.tool_names import TOOLS

HOOKS_FILE = ".gitteam/hooks.json"


@dataclass(frozen=True, kw_only=True)
class Guards:
    policy: Policy = field(default_factory=Policy)
    hooks: Hooks = field(default_factory=Hooks)
    limits: Limits = field(default_factory=Limits)
    skipped: tuple[str, ...] = ()
    """The config's `skip_guards`."""
    problems: list[str] = field(default_factory=list)
    """What in the settings has no effect, such as a misspelt event."""
    read_hooks: Callable[[Any, Source], list[Hook]] = lambda *_: []
    """Parses the `hooks` of a role or a skill. Each script is read only the first time."""

    def for_role(self, role: Role, *, as_subagent: bool = False) -> "Guards":
        """Add the role's own hooks, and its limits on reading, which bind more tools than Read."""
        source = Source(f"role {role.name}")
        hooks = self.read_hooks(role.hooks, source)
        if as_subagent:
            hooks = [replace(h, event="SubagentStop") if h.event == "Stop" else h for h in hooks]
        unreadable = [entry for entry in role.disallowed_tools if entry.startswith("Read(")]
        return self.with_own(source, hooks, unreadable)

    def with_own(self, source: Source, hooks: list[Hook], denied: Sequence[str]) -> "Guards":
        rules = [parse_rule(text, "deny", source, self.policy.checkout) for text in denied]
        policy = self.policy.with_rules(rules)
        return replace(self, policy=policy, hooks=self.hooks.with_hooks(hooks))

    @property
    def first_tool_guard(self) -> str:
        """Describe a guard on tool calls. This is empty if there is none."""
        hooks = (hook for hook in self.hooks.hooks if hook.is_guard and hook.event in TOOL_EVENTS)
        mode = [f"dontAsk  [{self.policy.only_allowed}]"] if self.policy.only_allowed else []
        return str(next(chain(self.policy.restrictions, hooks, mode), ""))

    def check_hooks(self) -> None:
        """Raise GitteamError for a guard that cannot run, if every task would meet it."""
        for hook in self.hooks.hooks:
            is_for_some_calls = hook.event in TOOL_EVENTS and not any(map(hook.matches, TOOLS))
            if hook.problem and hook.is_guard and not (is_for_some_calls or hook.condition):
                raise GitteamError(f"{hook.name} cannot run: {hook.problem}.", way_on(hook).strip())

    def refuse(self, conflict: Conflict | None) -> None:
        """Raise GitteamError for a conflict, unless the user has chosen to skip that setting."""
        if not conflict or _is_skipped(conflict.key, conflict.source, self.skipped):
            return
        skip = f', or add "{conflict.key}" to `skip_guards` in the config'
        raise GitteamError(
            f"gitteam cannot keep `{conflict.key}` in {conflict.source.name}: {conflict.problem}.",
            f"{conflict.fix}{'' if conflict.source.scope == 'managed' else skip}.",
        )


def load_guards(
    project: ProjectFiles, config: Config, warn: Callable[[str], None] = lambda _: None
) -> Guards:
    """Read the guards. Raise GitteamError if a file that may hold some is broken."""
    root, here = project.root, Path.cwd()
    started_in = str(here.relative_to(root)) if here.is_relative_to(root) else "."
    settings = read_settings(project, started_in)
    problems: list[str] = []
    scripts_of = cache(partial(find_scripts, project))

    def read_hooks(written: Any, source: Source) -> list[Hook]:
        hooks, warnings = parse_hooks(written or {}, source, root)
        problems.extend(warning for warning in warnings if warning not in problems)
        kept = []
        for hook in hooks:
            if not hook.problem:
                checks_work = hook.event not in ("PreToolUse", "PermissionRequest")
                hook = replace(hook, scripts=scripts_of(hook.command, source, checks_work))
            if missing := hook.scripts.missing:
                hook = replace(hook, problem=f"its script {missing[0]} does not exist")
            if not _is_skipped(str(hook), source, config.skip_guards):
                kept.append(hook)
        return kept

    own = read_json(project, HOOKS_FILE, Source(HOOKS_FILE))
    # gitteam's own file may list the events at its top level.
    hooks = read_hooks(own.values.get("hooks", own.values), own.source)
    for each in _with_active_hooks(settings):
        hooks += read_hooks(each.get("hooks"), each.source)
    # The user's own `env` may hold keys, and hooks run where an agent could read those.
    shared = (each for each in settings if each.source.name == ".claude/settings.json")
    env = {name: str(value) for each in shared for name, value in each.entries("env").items()}
    policy = _policy(settings, root, config.skip_guards)
    problems += _misspelt(policy.restrictions)
    return Guards(
        policy=policy,
        hooks=Hooks(tuple(hooks), root, env, cache(warn)),
        limits=Limits(settings),
        skipped=config.skip_guards,
        problems=problems,
        read_hooks=read_hooks,
    )


def _with_active_hooks(settings: list[Settings]) -> list[Settings]:
    managed = managed_among(settings)
    is_disabled, source = last_value(settings, "disableAllHooks")
    if is_disabled is True and source:
        return [] if source.scope == "managed" else managed
    if last_value(managed, "allowManagedHooksOnly")[0]:
        return managed
    return [*settings, *plugin_settings(settings)]


def _policy(settings: list[Settings], root: Path, skipped: Sequence[str]) -> Policy:
    def rules(kind: Kind, files: Iterable[Settings]) -> list[Rule]:
        listed = ((text, each) for each in files for text in each.texts(f"permissions.{kind}"))
        return [parse_rule(text, kind, each.source, root) for text, each in listed if text.strip()]

    restrictions = rules("deny", settings) + rules("ask", settings)
    for each in settings:
        overrides = each.entries("skillOverrides").items()
        hidden = (name for name, state in overrides if state in ("off", "user-invocable-only"))
        restrictions += [parse_rule(f"Skill({name})", "deny", each.source, root) for name in hidden]
    managed = managed_among(settings)
    only_managed = last_value(managed, "allowManagedPermissionRulesOnly")[0]
    mode, source = last_value(settings, "permissions.defaultMode")
    is_strict = source and mode == "dontAsk" and not _is_skipped(mode, source, skipped)
    return Policy(
        checkout=root,
        restrictions=tuple(r for r in restrictions if not _is_skipped(str(r), r.source, skipped)),
        allowed=tuple(_allow_rules(managed if only_managed else settings, root)),
        only_allowed=source.name if source and is_strict else "",
    )


def _misspelt(rules: Iterable[Rule]) -> Iterable[str]:
    """Claude Code has tools that gitteam lacks, so only a name close to a known one is suspect."""
    for rule in rules:
        nearest = get_close_matches(rule.tool, TOOLS, n=1, cutoff=0.75)
        if nearest and abs(len(nearest[0]) - len(rule.tool)) <= 1 and not rule.names(nearest[0]):
            yield f"{rule.source.name}: `{rule.text}` names no tool. Did you mean `{nearest[0]}`?"


def _allow_rules(settings: list[Settings], root: Path) -> Iterable[Rule]:
    for each in settings:
        for text in each.texts("permissions.allow"):
            # Claude Code saves whole commands here. One that cannot be read only allows nothing.
            with suppress(GitteamError):
                yield parse_rule(text, "allow", each.source, root)


def _is_skipped(name: str, source: Source, skipped: Sequence[str]) -> bool:
    return source.scope != "managed" and any(part in name for part in skipped if part)
