"""Lists the commands in `gitteam --help` by what a person is doing."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Start here": "demo run watch status review",
    "Plan the work": "plan task notes sync",
    "Decide what waits for you": "approve reject answer inbox send",
    "Steer a run": "pause resume stop budget hire assign interrupt shutdown",
    "See what was done": "diff log cost report verify",
    "Land your own work, or take work back": "submit revert undo",
    "Talk to agents without a run": "ask chat debate",
    "Set up and repair": "init doctor agents shell mcp clean",
}


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        groups = {title: names.split() for title, names in GROUPS.items()}
        grouped = {name for names in groups.values() for name in names}
        groups["Other commands"] = sorted(self.commands.keys() - grouped)
        width = max(map(len, self.commands))
        for title, names in groups.items():
            rows = [
                (name.ljust(width), self.commands[name].get_short_help_str(limit=200))
                for name in names
                if name in self.commands
            ]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
