"""Finds and reads the settings files that Claude Code would read in this project."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gitteam.errors import GitteamError
from gitteam.git.project_files import CheckoutFiles, ProjectFiles
from gitteam.roles.user_folder import user_path

MANAGED_FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


@dataclass(frozen=True)
class Source:
    """Where a rule or a hook is written."""

    name: str
    scope: Literal["user", "project", "managed"] = "project"
    folder: str = "."
    """Claude Code would be started in this folder of the project."""
    plugin: Path | None = None


@dataclass(frozen=True)
class Settings:
    source: Source
    values: dict[str, Any] = field(default_factory=dict)

    def get(self, key: str) -> Any:
        """Return the value of a key such as `permissions.deny`, or None."""
        value: Any = self.values
        for part in key.split("."):
            if not isinstance(value, dict | None):
                raise self._wrong(key, "inside an object")
            value = (value or {}).get(part)
        return value

    def texts(self, key: str) -> list[str]:
        value = self.get(key) or []
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            raise self._wrong(key, "a list of strings")
        return items

    def entries(self, key: str) -> dict[str, Any]:
        if not isinstance(value := self.get(key) or {}, dict):
            raise self._wrong(key, "an object")
        return value

    def objects(self, key: str) -> list[dict[str, Any]]:
        items = self.get(key) or []
        if not isinstance(items, list):
            raise self._wrong(key, "a list")
        return [item for item in items if isinstance(item, dict)]

    def _wrong(self, key: str, kind: str) -> GitteamError:
        return GitteamError(f"{self.source.name}: `{key}` should be {kind}.", "Correct it.")


def read_settings(project: ProjectFiles, started_in: str = ".") -> list[Settings]:
    """Read the files that exist, from the lowest precedence to the highest."""
    own, managed = CheckoutFiles(user_path(".claude")), CheckoutFiles(MANAGED_FOLDER)
    found = [read_json(own, "settings.json", Source(_shown(own.root / "settings.json"), "user"))]
    for folder in dict.fromkeys([".", started_in]):
        for name in ("settings.json", "settings.local.json"):
            path = str(Path(folder, ".claude", name))
            found.append(read_json(project, path, Source(path, folder=folder)))
    parts = (name for name in managed.files_under("managed-settings.d") if name.endswith(".json"))
    for name in ("managed-settings.json", *parts):
        found.append(read_json(managed, name, Source(str(MANAGED_FOLDER / name), "managed")))
    return [settings for settings in found if settings.values]


def read_json(files: ProjectFiles, path: str, source: Source) -> Settings:
    """Read one file. One that is broken is an error, since it may hold a guard."""
    data = files.read(path) or b""
    try:
        text = data.decode(json.detect_encoding(data))
        values = json.loads(text) if text.strip() else {}
    except UnicodeDecodeError:
        raise GitteamError(f"{source.name} is not UTF-8 text.", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise GitteamError(
            f"{source.name} is not valid JSON, so its guards are unknown: {error}.",
            "Correct it. JSON has straight quotes, and no comments or trailing commas.",
        ) from None
    if not isinstance(values, dict):
        raise GitteamError(f"{source.name} should hold one JSON object.", "Correct it.")
    return Settings(source, values)


def managed_among(settings: Sequence[Settings]) -> list[Settings]:
    return [each for each in settings if each.source.scope == "managed"]


def last_value(settings: Sequence[Settings], key: str) -> tuple[Any, Source | None]:
    """Return the value that wins for `key`, and where it is written."""
    for each in reversed(settings):
        if (value := each.get(key)) is not None:
            return value, each.source
    return None, None


def plugin_settings(settings: list[Settings]) -> Iterator[Settings]:
    """Yield the hooks file of each plugin that is both enabled and installed."""
    enabled = {name: on for each in settings for name, on in each.entries("enabledPlugins").items()}
    if not any(enabled.values()):
        return
    plugins, name = CheckoutFiles(user_path(".claude/plugins")), "installed_plugins.json"
    installed = read_json(plugins, name, Source(_shown(plugins.root / name))).entries("plugins")
    for plugin in filter(enabled.get, installed):
        copies = installed[plugin] if isinstance(installed[plugin], list) else [installed[plugin]]
        for folder in (Path(copy["installPath"]) for copy in copies[-1:] if "installPath" in copy):
            source = Source(f"plugin {plugin}", "user", plugin=folder)
            yield read_json(CheckoutFiles(folder), "hooks/hooks.json", source)


def _shown(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
