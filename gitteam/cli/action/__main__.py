"""Chooses between a review and a team, by the workflow's event."""

import os
import sys

from gitteam.github import action, runner


def main() -> int:
    # An input that is not given arrives as an empty variable, which a program may take for a key.
    for name in ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"):
        if not os.environ.get(name):
            os.environ.pop(name, None)
    return runner.exit_code_of(_run)


def _run() -> int:
    github, event = runner.connect(), runner.read_event()
    return action.run_review(github, event)


if __name__ == "__main__":
    sys.exit(main())
