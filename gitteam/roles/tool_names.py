"""The names that role files give tools, and what gitteam calls them."""

import re

TOOLS = (
    *("Read", "Grep", "Glob", "Write", "Edit", "Bash", "Agent", "Skill", "WebSearch", "WebFetch"),
    *("Submit", "GiveUp", "Setup", "AskHuman", "ProposePlan", "Handoff", "SendMessage", "Verdict"),
    *(
        "TaskList",
        "TaskGet",
        "TaskCreate",
        "TaskUpdate",
        "Notes",
        "WriteNote",
        "Remember",
        "Shutdown",
    ),
)
_RENAMED = {
    "MultiEdit": "Edit",
    "LS": "Glob",
    "NotebookRead": "Read",
    "Task": "Agent",
    "AskUserQuestion": "AskHuman",
}
# These only drive Claude Code's own interface, so a role loses nothing without them.
_NEEDLESS = ("TodoWrite", "TodoRead", "EnterPlanMode", "ExitPlanMode", "ToolSearch")


def plain(name: str) -> str:
    """Without case or separators: `max_turns` is `maxTurns`."""
    return re.sub(r"[\s_-]", "", name).lower()


_BY_PLAIN_NAME = {plain(tool): tool for tool in TOOLS} | {
    plain(old): new for old, new in _RENAMED.items()
}


def our_name(entry: str) -> str | None:
    """`Send Message` is `SendMessage`, and `task(explore)` is `Agent(explore)`."""
    if entry == "*" or entry.startswith("mcp__"):
        return entry
    name, bracket, pattern = entry.partition("(")
    tool = _BY_PLAIN_NAME.get(plain(name))
    return tool and tool + bracket + pattern


def is_needless(entry: str) -> bool:
    return plain(entry) in map(plain, _NEEDLESS)
