"""Applies the settings other than rules and hooks that restrict an agent, or says why it cannot."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from gitteam.config import Config
from gitteam.git.command import Git
from gitteam.git.index import tracked_files
from gitteam.guards.rules import parse_rule
from gitteam.guards.settings import Settings, Source, last_value, managed_among

_ALLOWED_DOMAINS = "sandbox.network.allowedDomains"
_DENIED_DOMAINS = "sandbox.network.deniedDomains"


@dataclass(frozen=True)
class Conflict:
    """A setting that gitteam cannot keep with this config."""

    key: str
    source: Source
    problem: str
    fix: str


@dataclass(frozen=True)
class Limits:
    settings: Sequence[Settings] = ()

    def model_conflict(self, *names: str) -> Conflict | None:
        """Check a model, given by its alias and its id, against `availableModels`."""
        lists = self._with_list("availableModels")
        allowed = [model.lower() for each in lists for model in each.texts("availableModels")]
        if not allowed or any(model in name.lower() for model in allowed for name in names):
            return None
        fix = f"Set `model`, `review_model` and the roles' models to: {', '.join(allowed)}"
        return Conflict("availableModels", lists[-1].source, f"it leaves out `{names[0]}`", fix)

    def server_refusal(self, name: str, command: list[str], url: str) -> str | None:
        """Say which setting forbids this MCP server, if one does."""
        server = {"serverName": name, "serverCommand": command, "serverUrl": url}
        for each in self.settings:
            if _lists_server(each.get("deniedMcpServers"), server):
                return f"`deniedMcpServers` in {each.source.name} forbids it."
            if name in each.texts("disabledMcpjsonServers"):
                return f"`disabledMcpjsonServers` in {each.source.name} forbids it."
        lists = self._with_list("allowedMcpServers")
        is_listed = any(_lists_server(each.get("allowedMcpServers"), server) for each in lists)
        if lists and not is_listed:
            return f"`allowedMcpServers` in {lists[-1].source.name} does not list it."
        return None

    def conflicts(self, config: Config, checkout: Path) -> Iterator[Conflict]:
        mode, source = last_value(self.settings, "permissions.defaultMode")
        if source and mode == "plan" and source.scope != "user":
            fix = "Give the roles `permissionMode: plan` in its place"
            yield Conflict("permissions.defaultMode", source, "plan mode allows no change", fix)
        enabled, source = last_value(self.settings, "sandbox.enabled")
        if not (source and enabled):
            return
        if config.sandbox == "none":
            problem, fix = 'the config has sandbox = "none"', "Choose a sandbox"
            yield Conflict("sandbox.enabled", source, problem, fix)
        yield from self._network_conflicts(config)
        for each in self.settings:
            yield from _sandbox_conflicts(each, config, checkout)

    def _network_conflicts(self, config: Config) -> Iterator[Conflict]:
        granted = [_domain(entry) for entry in config.hosts]
        for key in (_ALLOWED_DOMAINS, _DENIED_DOMAINS):
            files = self._with_list(key) if key == _ALLOWED_DOMAINS else self.settings
            files = [each for each in files if each.texts(key)]
            domains = [_domain(name) for each in files for name in each.texts(key)]
            if key == _ALLOWED_DOMAINS:
                extra = [h for h in granted if not any(fnmatchcase(h, d) for d in domains)]
            else:
                extra = [h for h in granted if any(_overlap(h, d) for d in domains)]
            if files and (config.network or extra):
                grant = "`network = true` opens every host"
                problem = grant if config.network else f"`hosts` grants {extra[0]}"
                yield Conflict(key, files[-1].source, problem, "Remove that grant")

    def _with_list(self, key: str) -> list[Settings]:
        """Return the files whose list of allowed things counts. A managed list shuts out others."""
        having = [each for each in self.settings if each.get(key) is not None]
        return managed_among(having) or having


def _domain(entry: str) -> str:
    return entry.lower().rsplit(":", 1)[0].rstrip(".")


def _overlap(one: str, other: str) -> bool:
    return fnmatchcase(one, other) or fnmatchcase(other, one)


def _lists_server(entries: Any, server: dict[str, Any]) -> bool:
    for entry in entries if isinstance(entries, list) else []:
        for key, wanted in (entry if isinstance(entry, dict) else {"serverName": entry}).items():
            is_url = key == "serverUrl" and fnmatchcase(server[key], str(wanted))
            if is_url or server.get(key) == wanted:
                return True
    return False


def _sandbox_conflicts(settings: Settings, config: Config, checkout: Path) -> Iterator[Conflict]:
    """Find what Claude Code's sandbox would keep from commands, and gitteam's would not."""
    for entry in settings.objects("sandbox.credentials.envVars"):
        if entry.get("name") in config.env:
            problem, fix = f"`env` grants {entry['name']}", "Remove that grant"
            yield Conflict("sandbox.credentials.envVars", settings.source, problem, fix)
    credentials = settings.objects("sandbox.credentials.files")
    denied = {
        "sandbox.filesystem.denyRead": settings.texts("sandbox.filesystem.denyRead"),
        "sandbox.filesystem.denyWrite": settings.texts("sandbox.filesystem.denyWrite"),
        "sandbox.credentials.files": [str(each["path"]) for each in credentials if "path" in each],
    }
    if not any(denied.values()):
        return
    writable = [checkout / name for name in tracked_files(Git(checkout))]
    writable += config.paths_to_copy(checkout)
    granted = [checkout / os.path.expanduser(name) for name in config.read]
    for key, patterns in denied.items():
        for pattern in patterns:
            paths = writable if key.endswith("denyWrite") else writable + granted
            if reached := _first_covered(pattern, paths, settings.source, checkout):
                problem = f"commands can reach {reached}, which `{pattern}` covers"
                fix = "Use a `Read` or `Edit` rule under `permissions.deny`"
                yield Conflict(key, settings.source, problem, fix)


def _first_covered(pattern: str, paths: list[Path], source: Source, checkout: Path) -> Path | None:
    folder = checkout / os.path.expanduser(pattern)
    if checkout.is_relative_to(folder):
        # A setting that hides the home folder is not meant to hide the project in it.
        paths = [path for path in paths if not path.is_relative_to(checkout)]
    # Unlike in a permission rule, one slash starts an absolute path here.
    as_rule = f"Read(/{folder})" if pattern.startswith(("/", "~")) else f"Read({pattern})"
    covers = parse_rule(as_rule, "deny", source, checkout).covers
    return next((path for path in paths if covers(str(path)) or path in folder.parents), None)
