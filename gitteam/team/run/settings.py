"""What a person is shown before they let a run begin."""

from gitteam.agent.tools.mcp.settings import servers_of
from gitteam.config import Config
from gitteam.review.panel import panel_roles
from gitteam.roles.role import Role
from gitteam.team.state.context import Context

_LANDING = {
    "local": "nothing is pushed",
    "push": "pushed to {remote}",
    "pr": "as a pull request on {remote}",
}


def describe_settings(context: Context, given: Config, cast: list[Role]) -> dict[str, str]:
    """`given` is the config before anything was detected."""
    config, sandbox = context.config, context.workspaces.sandbox
    cast = [*cast, *panel_roles(context.roles, config.lenses)]
    outside = filter(None, map(context.agents.describe, cast))
    servers = (f"{name} (for {role.name})" for role in cast for name in servers_of(role))
    hooks = [line for role in cast for line in context.hooks.for_role(role).describe()]
    settings = {
        "CI": f"{config.ci}{'' if given.ci else '  (detected)'}",
        "Set-up": config.setup and f"{config.setup}{'' if given.setup else '  (detected)'}",
        "Services": "\n".join(config.services),
        "Target": f"{context.lander.target} ({_LANDING[config.land].format(remote=config.remote)})",
        "Sandbox": "none: agents' commands run unconfined" if sandbox == "none" else sandbox,
        "Cluster": config.cluster,
        "Grants": _grants(config),
        "Agents": "\n".join(dict.fromkeys(outside)),
        "MCP": ", ".join(dict.fromkeys(servers)),
        "Hooks": "\n".join(dict.fromkeys(hooks)),
        "Team": f"{config.teammates} at once on {config.model}, reviewed by {config.review_model}",
        "Budget": f"${context.budget.limit_usd:.2f}",
    }
    return {label: text for label, text in settings.items() if text}


def _grants(config: Config) -> str:
    granted = {
        "ports": tuple(map(str, config.host_ports)),
        "variables": config.env,
        "folders": config.read,
        "copied files": config.copy,
        "set-up only": config.setup_env + config.setup_read,
    }
    listed = [f"{label}: {', '.join(items)}" for label, items in granted.items() if items]
    return "; ".join(["the network"] * config.network + listed)
