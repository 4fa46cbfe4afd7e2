"""Builds the stages of a Dockerfile, and picks the one in which set-up and CI can run."""

import hashlib
import logging
import posixpath
import re
from collections.abc import Sequence

from docker.errors import BuildError

from gitteam.errors import GitteamError
from gitteam.sandbox.docker.engine import ENGINE_ERRORS, Container, Engine
from gitteam.sandbox.docker.image.context import Context
from gitteam.sandbox.docker.image.recipe import Recipe
from gitteam.sandbox.docker.image.stages import BuildStep, Stage, Stages
from gitteam.text import one_line, printable

_log = logging.getLogger(__name__)
_LAST_LINES = 20
_FOR_DEVELOPMENT = re.compile(r"(.*[-_])?(dev|devel|development|devcontainer|tests?|ci)([-_].*)?")
_PROGRAM = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w/][\w./+-]*)")
# This prints how many of its arguments are installed, and how many programs are on PATH.
_COUNT_PROGRAMS = """
cat /dev/null || exit
found=0; for name; do command -v "$name" >/dev/null && found=$((found + 1)); done
IFS=:; set --; for folder in $PATH; do set -- "$@" "$folder"/*; done
echo $found $#
"""


def build_best_stage(
    engine: Engine, recipe: Recipe, stages: Stages, context: Context, commands: Sequence[str]
) -> str:
    """Return the image's id. `commands` are those that it has to run."""
    candidates = stages.all
    if recipe.target:
        target = stages.named(recipe.target)
        if not target:
            raise GitteamError(
                f"{recipe.path} has no stage `{recipe.target}`.", "Correct the build's `target`."
            )
        candidates = [target]
    built: list[tuple[str, Stage]] = []
    for stage in candidates:
        try:
            built.append((_build(engine, recipe, stages.steps_to(stage), context), stage))
        except GitteamError as error:
            if not built:
                raise
            _log.warning("%s\nOnly the earlier stages are used.", error.problem)
            break
    if len(built) > 1:
        programs = sorted({name for command in commands for name in _PROGRAM.findall(command)})
        built.sort(key=lambda each: _rank(engine, each[0], each[1], programs))
    image, _ = built[-1]
    links = _links_for_copied_scripts(engine, image, context)
    steps = [BuildStep(line, [line]) for line in (f"FROM {image}", *links)]
    return _build(engine, recipe, steps, context) if links else image


def _links_for_copied_scripts(engine: Engine, image: str, context: Context) -> list[str]:
    """Find the copies that steps made of the project's scripts. Return what replaces them."""
    scripts = context.given_scripts
    if not scripts:
        return []
    paths = {hashlib.sha256(content).hexdigest(): path for content, path in scripts.items()}
    sizes = " -o ".join(f"-size {len(content)}c" for content in scripts)
    search = f"find / -xdev -type f '(' {sizes} ')' -exec sha256sum {{}} + 2>/dev/null; :"
    links = []
    for line in Container(engine, image).run_once(search).splitlines():
        digest, _, copy = line.partition("  ")
        if digest in paths:
            folder, name = posixpath.split(copy)
            links.append(context.add_links({name: paths[digest]}, folder))
    return links


def _rank(engine: Engine, image: str, stage: Stage, programs: Sequence[str]) -> tuple[int, ...]:
    try:
        counts = Container(engine, image).run_once(_COUNT_PROGRAMS, *programs)
    except ENGINE_ERRORS:  # It has no shell.
        return ()
    found, installed = map(int, counts.split()[-2:])
    return found, bool(_FOR_DEVELOPMENT.fullmatch(stage.name)), installed


def _build(engine: Engine, recipe: Recipe, steps: Sequence[BuildStep], context: Context) -> str:
    """Each step is first tried as written, so that the engine never caches a failure."""
    architecture = engine.client.version()["Arch"]
    # BuildKit sets these itself.
    platform = {"OS": "linux", "ARCH": architecture, "PLATFORM": f"linux/{architecture}"}
    args = {side + name: value for side in ("TARGET", "BUILD") for name, value in platform.items()}
    while True:
        archive = context.archive("\n".join(step.attempts[0] for step in steps))
        try:
            image, _ = engine.client.images.build(
                fileobj=archive,
                custom_context=True,
                buildargs={**args, **recipe.args},
                forcerm=True,
            )
            return str(image.id)
        except BuildError as error:
            log = "".join(str(entry.get("stream", "")) for entry in error.build_log)
            number, output = ["0", *re.split(r"(?m)^Step (\d+)/.*\n", log)][-2:]
            step = steps[int(number) - 1]
            if len(step.attempts) == 1:
                lines = [f"{recipe.path} does not build: {error.msg}", step.written]
                raise GitteamError(
                    printable("\n".join([*lines, *output.splitlines()[-_LAST_LINES:]])),
                    "Correct and commit it, write a .gitteam/Dockerfile with just the tools, "
                    "or build an image yourself and set `image`.",
                ) from None
            del step.attempts[0]
            _log.warning(
                "%s: `%s` fails without the project's source, so the build goes on past it.",
                *(recipe.path, one_line(step.written)),
            )
