"""Maps the tool names that role files use to gitteam's own."""

import re

BACKGROUND_TOOLS = ("TaskOutput", "TaskStop")
"""A role has these only together with the Agent tool, and need not list them."""
RUN_WITHOUT_CHANGE = "RunWithoutChange"
SHELL_TOOLS = ("Bash", RUN_WITHOUT_CHANGE)
"""These run a shell command. Whatever a role, a rule or a hook says of Bash holds for both."""
TOOLS = (
    *BACKGROUND_TOOLS,
    *("Read", "Grep", "Glob", "Write", "Edit", "Bash", "Agent", "Skill", "WebSearch", "WebFetch"),
    *("Submit", "GiveUp", "Setup", "AskHuman", "ProposePlan", "Handoff", "SendMessage", "Verdict"),
    *("Diff", "Log", "Blame", "Show", "Hire", "AskToShutDown", "Debate", RUN_WITHOUT_CHANGE),
    *("TaskList", "TaskGet", "TaskCreate", "TaskUpdate"),
    *("Notes", "WriteNote", "Remember", "Shutdown"),
)
_ALIASES = {
    "MultiEdit": "Edit",
    "LS": "Glob",
    "NotebookRead": "Read",
    "Task": "Agent",
    "AskUserQuestion": "AskHuman",
}
# These only drive Claude Code's own interface, so a role loses nothing without them.
_IGNORED = ("TodoWrite", "TodoRead", "EnterPlanMode", "ExitPlanMode", "ToolSearch")


def normalize(name: str) -> str:
    """Drop case and separators, so that `max_turns` equals `maxTurns`."""
    return re.sub(r"[\s_-]", "", name).lower()


_BY_NORMALIZED_NAME = {normalize(tool): tool for tool in TOOLS}
_BY_NORMALIZED_NAME |= {normalize(alias): tool for alias, tool in _ALIASES.items()}


def canonical_name(entry: str) -> str | None:
    """Return gitteam's name for a tool, or None: `task(explore)` becomes `Agent(explore)`."""
    if entry == "*" or entry.startswith("mcp__"):
        return entry
    name, bracket, pattern = entry.partition("(")
    tool = _BY_NORMALIZED_NAME.get(normalize(name))
    return tool + bracket + pattern if tool else None


def is_ignored(entry: str) -> bool:
    return normalize(entry) in map(normalize, _IGNORED)
