"""Finds the image that the config names, or builds one from the project's committed files."""

import hashlib
import logging
import os
from collections.abc import Sequence
from typing import NamedTuple

from docker.errors import ImageNotFound

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.objects import TreeEntry, empty_tree, tree_entries
from gitteam.git.project_files import CommittedFiles, ProjectFiles
from gitteam.git.repo import Repo
from gitteam.sandbox.docker.engine import Engine
from gitteam.sandbox.docker.image.build import build_best_stage
from gitteam.sandbox.docker.image.context import Context
from gitteam.sandbox.docker.image.devcontainer import find_devcontainer, read_devcontainer
from gitteam.sandbox.docker.image.dockerfile import parse
from gitteam.sandbox.docker.image.recipe import Recipe, read_text
from gitteam.sandbox.docker.image.stages import Stages
from gitteam.text import printable

_OWN_DOCKERFILE, _DOCKERFILE = ".gitteam/Dockerfile", "Dockerfile"


class BuildInputs(NamedTuple):
    recipe: Recipe
    files: dict[str, TreeEntry]


def find_image(
    engine: Engine, repo: Repo, config: Config, manifests: Sequence[str], commit: str
) -> str:
    """Return the image's id rather than its tag, which could move during a run."""
    if name := config.image:
        try:
            return str(engine.client.images.get(name).id)
        except ImageNotFound:
            raise GitteamError(
                f"The Docker engine has no image `{name}`.", f"Run `docker pull {name}`."
            ) from None
    recipe, stages, context = _plan(repo, manifests, commit)
    if recipe.warning:
        logging.getLogger(__name__).warning("%s", printable(recipe.warning))
    commands = [config.setup or "", config.ci or "", *config.services]
    image = build_best_stage(engine, recipe, stages, context, commands)
    engine.api.tag(image, "gitteam", hashlib.sha256(os.fsencode(repo.root)).hexdigest()[:12])
    return image


def build_inputs(repo: Repo, manifests: Sequence[str], commit: str) -> BuildInputs | None:
    """Return all that a build of `commit` reads, or None if it has no usable Dockerfile."""
    try:
        recipe, _, context = _plan(repo, manifests, commit)
    except GitteamError:
        return None
    return BuildInputs(recipe, context.given)


def _plan(repo: Repo, manifests: Sequence[str], commit: str) -> tuple[Recipe, Stages, Context]:
    commit = commit or empty_tree(repo.git)
    recipe = _find_recipe(CommittedFiles(repo.git, commit, untracked_too=True))
    instructions = list(parse(recipe.dockerfile, recipe.path))
    context = Context(repo, tree_entries(repo.git, commit, "."), manifests, instructions)
    return recipe, Stages(recipe, instructions, context), context


def _find_recipe(files: ProjectFiles) -> Recipe:
    if files.read(_OWN_DOCKERFILE) is not None:
        return Recipe(_OWN_DOCKERFILE, read_text(files, _OWN_DOCKERFILE))
    has_dockerfile = files.read(_DOCKERFILE) is not None
    warning = ""
    if devcontainer := find_devcontainer(files):
        try:
            return read_devcontainer(files, devcontainer)
        except GitteamError as error:
            if not has_dockerfile:
                raise
            warning = f"{error.problem} Using Dockerfile."
    if has_dockerfile:
        return Recipe(_DOCKERFILE, read_text(files, _DOCKERFILE), warning=warning)
    raise GitteamError(
        "The Docker sandbox needs an image, and the project has no Dockerfile or devcontainer.",
        'Name one in .gitteam/config.toml, as in image = "python:3.13".',
    )
