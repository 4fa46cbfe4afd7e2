"""Finds the image that the config names, or builds one from the project's committed files."""

import hashlib
import logging
import os
from collections.abc import Sequence

from docker.errors import ImageNotFound

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.objects import empty_tree, object_ids, tree_entries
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


def find_image(engine: Engine, repo: Repo, config: Config, manifests: Sequence[str]) -> str:
    """Return the image's id rather than its tag, which could move during a run."""
    if name := config.image:
        try:
            return str(engine.client.images.get(name).id)
        except ImageNotFound:
            raise GitteamError(
                f"The Docker engine has no image `{name}`.", f"Run `docker pull {name}`."
            ) from None
    commit = _users_commit(repo, config)
    recipe = _find_recipe(CommittedFiles(repo.git, commit, untracked_too=True))
    instructions = list(parse(recipe.dockerfile, recipe.path))
    context = Context(repo, tree_entries(repo.git, commit, "."), manifests, instructions)
    stages = Stages(recipe, instructions, context)
    commands = [config.setup or "", config.ci or "", *config.services]
    image = build_best_stage(engine, recipe, stages, context, commands)
    engine.api.tag(image, "gitteam", hashlib.sha256(os.fsencode(repo.root)).hexdigest()[:12])
    return image


def _users_commit(repo: Repo, config: Config) -> str:
    """Prefer the target to HEAD, which may be a task's branch with edits that nobody reviewed."""
    branch = config.target or repo.current_branch() or ""
    if branch.startswith("gitteam/"):
        branch = repo.default_branch() or ""
    commits = object_ids(repo.git, f"refs/heads/{branch}", "HEAD")
    return next(filter(None, commits), "") or empty_tree(repo.git)


def _find_recipe(files: ProjectFiles) -> Recipe:
    if files.read(_OWN_DOCKERFILE) is not None:
        return Recipe(_OWN_DOCKERFILE, read_text(files, _OWN_DOCKERFILE))
    has_dockerfile = files.read(_DOCKERFILE) is not None
    if devcontainer := find_devcontainer(files):
        try:
            return read_devcontainer(files, devcontainer)
        except GitteamError as error:
            if not has_dockerfile:
                raise
            logging.getLogger(__name__).warning("%s Using Dockerfile.", printable(error.problem))
    if has_dockerfile:
        return Recipe(_DOCKERFILE, read_text(files, _DOCKERFILE))
    raise GitteamError(
        "The Docker sandbox needs an image, and the project has no Dockerfile or devcontainer.",
        'Name one in .gitteam/config.toml, as in image = "python:3.13".',
    )
