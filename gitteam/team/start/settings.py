"""The settings that a person sees before they approve a run."""

from collections import Counter

from gitteam.agent.tools.mcp.settings import mcp_server_names
from gitteam.config import Config, Detected
from gitteam.gate.base import Lander
from gitteam.guards.policy import Policy
from gitteam.model.choice import review_model
from gitteam.review.panel import panel_roles
from gitteam.roles.role import Role
from gitteam.team.start.hosts import describe_hosts
from gitteam.team.start.parts import GateParts, TeamParts

_LANDING = {
    "local": "nothing is pushed",
    "push": "pushed to {remote}",
    "pr": "as a pull request on {remote}",
}


def describe_settings(team: TeamParts, parts: GateParts, roles: list[Role]) -> dict[str, str]:
    """Describe the run's settings by label, leaving out those that are empty. It blocks."""
    config, sandbox, opened = parts.config, parts.pool.sandbox, parts.agent_parts
    roles = [*roles, *panel_roles(team.roles, config.lenses)]
    outside = filter(None, map(opened.agents.describe, roles))
    servers = (f"{name} (for {role.name})" for role in roles for name in mcp_server_names(role))
    hooks = [str(hook) for role in roles for hook in opened.guards.for_role(role).hooks.hooks]
    detected = config.detected or Detected()
    settings = {
        "CI": _command(config.ci, is_guess=detected.ci),
        "Batches": _batches(config, parts.lander),
        "Set-up": _command(config.setup, is_guess=detected.setup),
        "Not run": "\n".join(detected.left_out),
        "Services": "\n".join(config.services),
        "Target": f"{parts.lander.target} ({_LANDING[config.land].format(remote=config.remote)})",
        "Sandbox": "none: agents' commands run unconfined" if sandbox == "none" else sandbox,
        "Cluster": config.cluster,
        "Grants": _grants(config),
        "Hosts": describe_hosts(team.paths, config, parts.lander.target),
        "Agents": "\n".join(dict.fromkeys(outside)),
        "MCP": ", ".join(dict.fromkeys(servers)),
        "Rules": _rules(opened.guards.policy),
        "Skipped": ", ".join(config.skip_guards),
        "Hooks": "\n".join(dict.fromkeys(hooks)),
        "Team": f"{config.teammates} at once on {config.model}, reviewed by {review_model(config)}",
        "Budget": f"${opened.budget.limit_usd:.2f}",
    }
    return {label: text for label, text in settings.items() if text}


def _batches(config: Config, lander: Lander) -> str:
    if config.ci_batch == 1:
        return ""
    if not lander.lands_batches:
        return "none: each task's pull request is tested on its own, in spite of `ci_batch`"
    return f"one CI run tests up to {config.ci_batch} changes, so not every commit is tested"


def _command(command: str | None, *, is_guess: bool) -> str | None:
    return f"{command}  (detected)" if command and is_guess else command


def _rules(policy: Policy) -> str:
    counts = Counter(rule.source.name for rule in policy.restrictions)
    return ", ".join(f"{count} in {name}" for name, count in counts.items())


def _grants(config: Config) -> str:
    granted = {
        "ports": tuple(map(str, config.host_ports)),
        "variables": config.env,
        "folders": config.read,
        "copied files": config.copy,
        "set-up only": config.setup_env + config.setup_read,
    }
    listed = [f"{label}: {', '.join(items)}" for label, items in granted.items() if items]
    return "; ".join(["the network", *listed] if config.network else listed)
