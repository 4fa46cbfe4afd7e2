"""Keeps a mask that a model was shown from being written in place of the secret that it hides."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from gitteam.agent.base import Tool, ToolResult
from gitteam.errors import GitteamError
from gitteam.roles.tool_names import SHELL_TOOLS
from gitteam.secrets import Secrets

_FILE_TEXT = ("content", "old_string", "new_string")


def with_mask_handling(tool: Tool[Any], secrets: Secrets) -> Tool[Any]:
    """Have Write and Edit restore a mask. Bash refuses one: the real text could run as code."""
    if tool.name in ("Write", "Edit"):
        return replace(tool, run=partial(_run_restored, tool, secrets))
    if tool.name in SHELL_TOOLS:
        return replace(tool, run=partial(_run_unless_masked, tool, secrets))
    return tool


async def _run_restored(tool: Tool[Any], secrets: Secrets, arguments: BaseModel) -> ToolResult:
    given = arguments.model_dump(include=set(_FILE_TEXT))
    restored = {name: secrets.restore(text) for name, text in given.items()}
    result = await tool.run(arguments.model_copy(update=restored))
    if restored == given:
        return result
    note = "Each mask was taken as the secret that it hides. A change that adds one cannot land."
    return replace(result, text=f"{result.text} {note}")


async def _run_unless_masked(tool: Tool[Any], secrets: Secrets, arguments: Any) -> ToolResult:
    if mask := next(secrets.masks_in(arguments.command), None):
        raise GitteamError(
            f"The command was not run: {mask} is not real text, but a mask that hides the value "
            f"of {secrets.masks[mask][1]} from you.",
            "Have the command read the value from there, or use Write or Edit, which restore it.",
        )
    return await tool.run(arguments)
