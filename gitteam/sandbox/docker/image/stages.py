"""Rewrites a Dockerfile's stages so that they build without the project's source.

Where the Dockerfile copies source, the image gets links to the workspace instead. They are added
last, so no step can compile the source or copy it elsewhere.
"""

import json
import posixpath
import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field

from gitteam.errors import GitteamError
from gitteam.sandbox.docker.image.context import Context, is_system_folder
from gitteam.sandbox.docker.image.dockerfile import Instruction, expand
from gitteam.sandbox.docker.image.recipe import Recipe

_NOT_PLAIN_FILES = re.compile(r"\w+://.*|.*\.(tar(\.\w+)?|tgz)")
# A file that is copied to an existing folder goes into it.
_FOLDER = re.compile(r".*([/.]|\.d|/(s?bin|etc|opt|root|src|tmp|ca-certificates))")
_IGNORED = ("CMD", "ENTRYPOINT", "HEALTHCHECK", "ONBUILD", "VOLUME")
_IGNORE_FAILURE = ("/bin/sh", "-c", '"$@" || :', "sh")
_NOTHING = "LABEL gitteam=build"


@dataclass
class BuildStep:
    written: str
    """This is the instruction as the Dockerfile has it."""
    attempts: list[str]
    """The first is built. If it fails, the next takes its place."""


@dataclass
class Stage:
    name: str = ""
    steps: list[BuildStep] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """These instructions add the links, if this stage becomes the image."""
    variables: dict[str, str] = field(default_factory=dict)
    workdir: str = "/"
    shell: tuple[str, ...] = ("/bin/sh", "-c")
    lacks_source: bool = False


class Stages:
    def __init__(self, recipe: Recipe, instructions: Iterable[Instruction], context: Context):
        self._recipe, self._context = recipe, context
        self._before_from = Stage()
        self.all: list[Stage] = []
        for instruction in instructions:
            if instruction.name == "FROM":
                self._begin(instruction)
            elif instruction.name not in _IGNORED:
                stage = self.all[-1] if self.all else self._before_from
                stage.steps.append(BuildStep(str(instruction), self._attempts(stage, instruction)))
        if not self.all:
            raise GitteamError(f"{recipe.path} has no FROM line.", "Add one, or set `image`.")

    def named(self, name: str) -> Stage | None:
        for number, stage in enumerate(self.all):
            if name.lower() in (stage.name, str(number)):
                return stage
        return None

    def steps_to(self, last: Stage) -> list[BuildStep]:
        """List the steps of an image that is made of this stage."""
        count = next(number for number, stage in enumerate(self.all, 1) if stage is last)
        steps = [step for stage in (self._before_from, *self.all[:count]) for step in stage.steps]
        env = (f"ENV {name}={_quoted(value)}" for name, value in self._recipe.env.items())
        return steps + [BuildStep(line, [line]) for line in (*last.links, *env, "WORKDIR /")]

    def _begin(self, instruction: Instruction) -> None:
        base, *rest = expand(instruction.rest, self._before_from.variables).split() or [""]
        stage = deepcopy((base and self.named(base)) or Stage())
        stage.name = rest[-1].lower() if rest else ""
        # A stage of nothing but `FROM scratch` would give no image.
        stage.steps = [BuildStep(line, [line]) for line in (str(instruction), _NOTHING)]
        self.all.append(stage)

    def _attempts(self, stage: Stage, instruction: Instruction) -> list[str]:
        words = [expand(word, stage.variables) for word in instruction.words]
        match instruction.name:
            case "ARG" | "ENV" if words:
                stage.variables |= self._variables(instruction.name, words)
            case "WORKDIR":
                stage.workdir = posixpath.normpath(posixpath.join(stage.workdir, " ".join(words)))
            case "SHELL":
                stage.shell = tuple(instruction.words)
            case "COPY" if "from" in instruction.flags:
                origin = self.named(instruction.flags["from"])
                if origin and origin.lacks_source:
                    stage.lacks_source = True
                    return [str(instruction), _NOTHING]
            case "COPY" | "ADD" if len(words) > 1:
                return [self._copy(stage, instruction, words)]
            case "RUN" if stage.lacks_source or "source=" in instruction.flags.get("mount", ""):
                # What the step does before it misses the source, such as installing tools, is kept.
                argv = instruction.json_form or [*stage.shell, instruction.rest]
                return [str(instruction), f"RUN {json.dumps([*_IGNORE_FAILURE, *argv])}", _NOTHING]
        return [str(instruction)]

    def _variables(self, kind: str, words: list[str]) -> dict[str, str]:
        if kind == "ENV" and "=" not in words[0]:
            return {words[0]: " ".join(words[1:])}
        found = {name: value for name, _, value in (word.partition("=") for word in words)}
        if kind == "ARG":
            for name, default in found.items():
                outer = self._before_from.variables.get(name, "")
                found[name] = self._recipe.args.get(name, default or outer)
        return found

    def _copy(self, stage: Stage, instruction: Instruction, words: list[str]) -> str:
        """Return an instruction that copies only the files which the build needs."""
        context, (*patterns, target) = self._context, words
        paths = (posixpath.normpath(f"{self._recipe.context}/{each}") for each in patterns)
        sources = [source for path in paths for source in context.matching(path)]
        if instruction.name == "ADD" and all(map(_NOT_PLAIN_FILES.fullmatch, patterns)):
            if not sources:
                return str(instruction)
            folder = context.add_files({posixpath.basename(each): each for each in sources}, None)
            return f"ADD {json.dumps([f'{folder}/*', instruction.words[-1]])}"

        destination = posixpath.normpath(posixpath.join(stage.workdir, target))
        is_folder = bool(_FOLDER.fullmatch(target)) or destination == stage.workdir
        is_one_file = len(sources) == 1 and context.is_file(sources[0]) and not is_folder
        needed = {}
        for source in sources:
            is_named = context.is_file(source)
            files = {posixpath.basename(source): source} if is_named else context.files_in(source)
            for name, path in files.items():
                is_setting = is_system_folder(posixpath.normpath(f"{destination}/{name}/.."))
                if context.is_needed(path, named=is_named or (is_setting and source != ".")):
                    needed[name] = path
                else:
                    stage.lacks_source = True
            if is_one_file:
                parent, name = posixpath.split(destination)
                self._link(stage, parent, {name: source})
            elif is_named:
                self._link(stage, destination, files)
            else:
                self._link(stage, *context.links_for(source, destination))
        stage.lacks_source |= len(sources) < len(patterns)  # Such as an ignored build folder.
        if is_one_file and not needed:
            return _NOTHING

        mode = instruction.flags.get("chmod", "")
        folder = context.add_files(needed, int(mode, 8) if re.fullmatch("[0-7]+", mode) else None)
        written = instruction.words[-1]
        pair = [f"{folder}/*", written] if is_one_file else [f"{folder}/", f"{written}/"]
        return str(Instruction("COPY", instruction.flags, json.dumps(pair)))

    def _link(self, stage: Stage, destination: str, links: dict[str, str]) -> None:
        if links:
            stage.links.append(self._context.add_links(links, destination))


def _quoted(value: str) -> str:
    return json.dumps(" ".join(value.splitlines()), ensure_ascii=False)
