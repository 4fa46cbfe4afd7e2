"""Reads what GitHub's runner gives a job, and writes to the job's log and summary."""

import base64
import json
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from gitteam.errors import ExitCode, GitteamError
from gitteam.events import Event, Notice
from gitteam.git.command import Git
from gitteam.github.client import GitHub
from gitteam.text import printable


class Skipped(GitteamError):
    """The event asks for nothing. The job ends successfully, and sets no status."""


def exit_code_of(job: Callable[[], int]) -> int:
    """Run the job, and log why it was skipped or failed."""
    try:
        return job()
    except Skipped as reason:
        annotate("notice", str(reason))
        append_to("GITHUB_STEP_SUMMARY", str(reason))
        return ExitCode.OK
    except GitteamError as error:
        annotate("error", str(error))
        return error.exit_code
    except Exception:
        # A plain traceback could quote the author's text, which the runner may read as a command.
        annotate("error", traceback.format_exc())
        return ExitCode.NO_VERDICT


def connect() -> GitHub:
    env = os.environ
    return GitHub(env["GITHUB_API_URL"], env["GITHUB_REPOSITORY"], env["GITHUB_TOKEN"])


def read_event() -> dict[str, Any]:
    event: dict[str, Any] = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    return event


def repository_url() -> str:
    return f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}"


def run_url() -> str:
    return f"{repository_url()}/actions/runs/{os.environ['GITHUB_RUN_ID']}"


def with_token(git: Git, token: str) -> Git:
    """Send the token. The empty value drops any header that a checkout left: GitHub refuses two."""
    key = f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader"
    credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return git.with_env(
        GIT_CONFIG_COUNT="2",
        GIT_CONFIG_KEY_0=key,
        GIT_CONFIG_VALUE_0="",
        GIT_CONFIG_KEY_1=key,
        GIT_CONFIG_VALUE_1=f"Authorization: basic {credentials}",
    )


def list_input(variable: str) -> list[str]:
    return [item.strip() for item in os.environ[variable].split(",") if item.strip()]


def input_settings() -> dict[str, Any]:
    """Return the settings that the Action's inputs override."""
    env, budget = os.environ, os.environ["INPUT_BUDGET_USD"]
    try:
        budget_usd = float(budget) if budget else None
    except ValueError:
        raise GitteamError(f"`budget-usd` cannot be `{budget}`.", "Give a number.") from None
    return {
        "lenses": list_input("INPUT_LENSES") or None,
        "review_model": env["INPUT_MODEL"] or None,
        "budget_usd": budget_usd,
        "provider": env["INPUT_PROVIDER"] or None,
        # Only Claude Code can use its sign-in token.
        "agent": "claude-code" if env.get("CLAUDE_CODE_OAUTH_TOKEN") else None,
    }


def log_warning(event: Event) -> None:
    if isinstance(event, Notice) and event.level == "warning":
        annotate("warning", event.text)


def append_to(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(f"{text}\n")


def annotate(level: Literal["notice", "warning", "error"], text: str) -> None:
    """Log `text`, escaped. Never print otherwise: the runner obeys commands in a job's log."""
    data = printable(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "## [")
    print(f"::{level}::{data}", flush=True)
