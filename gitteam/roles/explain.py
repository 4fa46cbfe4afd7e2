"""Formats roles for `gitteam agents`."""

from collections.abc import Sequence

from gitteam.roles.role import Role
from gitteam.text import one_line

_MODES = {
    "lead": "plans and coordinates; writes no code",
    "teammate": "takes tasks and mail, and can be called as a subagent",
    "local": "takes no tasks or mail; it is called as a subagent or a reviewer",
}


def summarise(roles: Sequence[Role]) -> str:
    width = max(len(role.name) for role in roles)
    lines = []
    for role in roles:
        lines.append(f"{role.name:<{width}}  {one_line(role.description, max(40, 98 - width))}")
        facts = (role.mode, role.agent, role.model, role.source)
        lines.append(f"{'':<{width}}  {', '.join(filter(None, facts))}")
    return "\n".join([*lines, "", "`gitteam agents NAME` explains one."])


def explain(role: Role) -> str:
    facts = {
        "From": role.source,
        "Mode": f"{role.mode}: {_MODES[role.mode]}",
        "Agent": " ".join(filter(None, (role.agent, role.command))),
        "Signs in by": ", ".join(role.sign_in),
        "Model": role.model or "the config's; as a subagent, its caller's",
        "Effort": role.effort,
        "Tools": _tools(role),
        "Denied": ", ".join(role.disallowed_tools),
        "Permissions": "" if role.permission_mode == "default" else role.permission_mode,
        "Writes only": ", ".join(role.scope),
        "Turns": role.max_turns,
        "Skills": ", ".join(role.skills),
        "MCP servers": ", ".join(role.mcp_servers),
        "Hooks": ", ".join(role.hooks),
        "Memory": role.memory,
        "Background": "as a subagent, it runs while its caller goes on" if role.background else "",
        "Isolation": "as a subagent, it gets a temporary worktree" if role.isolation else "",
        "Starts with": role.initial_prompt,
    }
    rows = [f"{label + ':':<13}{value}" for label, value in facts.items() if value]
    return "\n".join([f"{role.name}: {role.description}", "", *rows, "", role.prompt])


def _tools(role: Role) -> str:
    if role.tools is None:
        return "all but WebSearch and WebFetch"
    return f"{', '.join(role.tools) or 'none'}, and those that its job needs"
