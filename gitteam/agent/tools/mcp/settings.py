"""Reads the settings of a role's MCP servers, and checks them against the user's grants."""

import json
import os
import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError

from gitteam.agent.prompt.project_text import ProjectText
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.roles.role import Role
from gitteam.sandbox.hosts.policy import Destination
from gitteam.workspace.approvals.policy import granted_hosts

MCP_FILE = ".mcp.json"
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]{0,4000}))?\}")


class ServerSettings(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}


def mcp_server_names(role: Role) -> list[str]:
    """Name the servers under the role's `mcpServers`, and those whose tools the role lists."""
    listed = (entry.split("__")[1] for entry in role.tools or () if entry.startswith("mcp__"))
    return list(dict.fromkeys([*role.mcp_servers, *(name for name in listed if "*" not in name)]))


def server_settings(name: str, role: Role, project: ProjectText, config: Config) -> ServerSettings:
    raw = role.mcp_servers.get(name) or _from_project(name, project)
    try:
        settings = ServerSettings.model_validate(_expanded(raw, config))
    except ValidationError as error:
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"]))
        raise GitteamError(f"Its settings are wrong. {location}: {problem['msg']}.") from None
    if not (settings.command or settings.url):
        raise GitteamError("It has neither a `command` nor a `url`.")
    if not (settings.command or _is_granted(settings.url, config)):
        raise GitteamError(
            "Its address is out of reach.",
            "Grant its host under `hosts`, or its local port under `ports`.",
        )
    return settings


def _from_project(name: str, project: ProjectText) -> Any:
    try:
        return json.loads(project.read(MCP_FILE) or "{}")["mcpServers"][name]
    except ValueError as error:
        raise GitteamError(f"{MCP_FILE} is not valid JSON: {error}.") from None
    except (KeyError, TypeError):
        raise GitteamError(
            "It is not defined.", f"Define it in {MCP_FILE} or under the role's `mcpServers`."
        ) from None


def _expanded(value: Any, config: Config) -> Any:
    """Fill in each `${NAME}`, using only the variables that the user has granted."""

    def variable(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name in config.env and name in os.environ:
            return os.environ[name]
        if default is None:
            raise GitteamError(f"It needs ${name}.", "Set it, and grant it under `env`.")
        return str(default)

    if isinstance(value, dict):
        return {key: _expanded(item, config) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, config) for item in value]
    return _VARIABLE.sub(variable, value) if isinstance(value, str) else value


def _is_granted(url: str, config: Config) -> bool:
    address = urlsplit(url)
    is_local = address.hostname in ("localhost", "127.0.0.1", "::1")
    port = address.port or (443 if address.scheme == "https" else 80)
    is_listed = granted_hosts(config).lists(Destination(address.hostname or "", port, is_local))
    return config.network or is_listed or (is_local and address.port in config.host_ports)
