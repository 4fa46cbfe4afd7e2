"""Builds the stages of a Dockerfile, and picks the one in which set-up and CI can run."""

import logging
import re
from collections.abc import Sequence

from docker.errors import BuildError

from gitteam.errors import GitteamError
from gitteam.sandbox.docker.engine import ENGINE_ERRORS, Container, Engine
from gitteam.sandbox.docker.image.context import Context
from gitteam.sandbox.docker.image.recipe import Recipe
from gitteam.sandbox.docker.image.stages import Stage, Stages
from gitteam.text import one_line, printable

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
    images = [_build(engine, recipe, stages, stage, context) for stage in candidates]
    if len(images) == 1:
        return images[0]
    programs = sorted({name for command in commands for name in _PROGRAM.findall(command)})
    ranks = [_rank(engine, *pair, programs) for pair in zip(images, candidates, strict=True)]
    return images[max(range(len(images)), key=lambda number: (ranks[number], number))]


def _rank(engine: Engine, image: str, stage: Stage, programs: Sequence[str]) -> tuple[int, ...]:
    try:
        counts = Container(engine, image).run_once(_COUNT_PROGRAMS, *programs)
    except ENGINE_ERRORS:  # It has no shell.
        return ()
    found, installed = map(int, counts.split()[-2:])
    return found, bool(_FOR_DEVELOPMENT.fullmatch(stage.name)), installed


def _build(engine: Engine, recipe: Recipe, stages: Stages, stage: Stage, context: Context) -> str:
    """Each step is first tried as written, so that the engine never caches a passing fault."""
    steps = stages.steps_to(stage)
    while True:
        archive = context.archive("\n".join(step.attempts[0] for step in steps))
        try:
            image, _ = engine.client.images.build(
                fileobj=archive, custom_context=True, buildargs=dict(recipe.args), forcerm=True
            )
            return str(image.id)
        except BuildError as error:
            log = "".join(str(entry.get("stream", "")) for entry in error.build_log)
            *_, number, output = ["", "0", *re.split(r"(?m)^Step (\d+)/.*\n", log)][-3:]
            step = steps[int(number) - 1]
            if len(step.attempts) == 1:
                lines = [f"{recipe.path} does not build: {error.msg}", step.written]
                raise GitteamError(
                    printable("\n".join([*lines, *output.splitlines()[-_LAST_LINES:]])),
                    "Correct and commit it, write a .gitteam/Dockerfile with just the tools, "
                    "or build an image yourself and set `image`.",
                ) from None
            del step.attempts[0]
            logging.getLogger(__name__).warning(
                "%s: `%s` fails without the project's source, so the build goes on past it.",
                *(recipe.path, one_line(step.written)),
            )
