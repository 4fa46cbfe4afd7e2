"""Chooses between a review and a team, by the workflow's event."""

import os
import sys

from gitteam.github import action, runner
from gitteam.github.trigger import command_in
from gitteam.secrets.vendors import ACTION_KEYS


def main() -> int:
    # An input that is not given arrives as an empty variable, which a program may take for a key.
    for name in ACTION_KEYS:
        if not os.environ.get(name):
            os.environ.pop(name, None)
    return runner.exit_code_of(_run)


def _run() -> int:
    github, event = runner.connect(), runner.read_event()
    command = command_in(event) if "issue" in event else None
    if command and command.name in ("fix", "do"):
        from gitteam.cli.action.commands import run_command

        return run_command(github, event, command)
    return action.run_review(github, event)


if __name__ == "__main__":
    sys.exit(main())
