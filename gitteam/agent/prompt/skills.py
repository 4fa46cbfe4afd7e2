"""Skills: instructions that a role preloads, or that the model loads when it needs them."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gitteam.agent.base import Tool, ToolResult
from gitteam.agent.prompt.project_text import ProjectText, as_text
from gitteam.errors import GitteamError
from gitteam.git.project_files import read_file
from gitteam.roles.front_matter import split_front_matter
from gitteam.roles.parse import tool_entries
from gitteam.roles.user_folder import user_path
from gitteam.text import one_line

SKILL_FOLDERS = (".gitteam/skills", ".claude/skills")


@dataclass(frozen=True, kw_only=True)
class Skill:
    name: str
    description: str
    body: str
    on_demand: bool
    folder: Path | str
    """A str for a project's skill. A Path for one in the user's home, which no sandbox sees."""
    hooks: Any = None
    disallowed_tools: tuple[str, ...] = ()

    def text(self, arguments: str = "") -> str:
        if isinstance(self.folder, Path):
            files = "To read a file that it names, call Skill with `file`."
        else:
            files = f"The files that it names are in {self.folder}."
        return f"# Skill: {self.name}\n{files}\n\n{self.body.replace('$ARGUMENTS', arguments)}"


class SkillArguments(BaseModel):
    skill: str
    args: str = ""
    file: str | None = None


def load_skills(project: ProjectText) -> dict[str, Skill]:
    """Load the project's skills, then the user's. Of two with the same name, the first wins."""
    skills: dict[str, Skill] = {}
    for folder, text in _skill_files(project):
        fields, body = split_front_matter(text, ("name", "description"))
        fields = fields or {}
        skill = Skill(
            name=str(fields.get("name", Path(folder).name)),
            description=one_line(str(fields.get("description", body)), 400),
            body=body,
            on_demand=str(fields.get("disable-model-invocation")).lower() != "true",
            folder=folder,
            hooks=fields.get("hooks"),
            disallowed_tools=tool_entries(fields.get("disallowed-tools", [])),
        )
        skills.setdefault(skill.name, skill)
    return skills


def skill_tools(
    skills: Mapping[str, Skill], is_allowed: Callable[[str], bool]
) -> list[Tool[SkillArguments]]:
    offered = {name: s for name, s in skills.items() if s.on_demand and is_allowed(name)}
    if not offered:
        return []
    listing = "".join(f"\n- {name}: {skill.description}" for name, skill in offered.items())
    description = f"Load a skill's instructions before work that it fits.{listing}"
    load = partial(_load, offered)
    return [Tool("Skill", description, SkillArguments, load, concurrent=True, repeatable=True)]


async def _load(skills: Mapping[str, Skill], arguments: SkillArguments) -> ToolResult:
    if not (skill := skills.get(arguments.skill)):
        raise GitteamError(
            f"There is no skill `{arguments.skill}`.", f"Yours: {', '.join(skills)}."
        )
    if not arguments.file:
        return ToolResult(skill.text(arguments.args))
    if isinstance(skill.folder, str):
        raise GitteamError(f"Use Read on {posixpath.join(skill.folder, arguments.file)}.")
    path = (skill.folder / arguments.file).resolve()
    if not (path.is_relative_to(skill.folder.resolve()) and path.is_file()):
        raise GitteamError(f"The skill `{skill.name}` has no file {arguments.file}.")
    return ToolResult(as_text(read_file(path, path)))


def _skill_files(project: ProjectText) -> Iterator[tuple[Path | str, str]]:
    for parent in SKILL_FOLDERS:
        for name in project.names_in(parent):
            if text := project.read(f"{parent}/{name}/SKILL.md"):
                yield f"{parent}/{name}", text
    for parent in SKILL_FOLDERS:
        for path in sorted(filter(Path.is_file, user_path(parent).glob("*/SKILL.md"))):
            yield path.parent, as_text(read_file(path, path))
