"""Reads the image from a devcontainer.json, and from the Compose files that it names."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import json5
import yaml

from gitteam.errors import GitteamError
from gitteam.git.project_files import ProjectFiles
from gitteam.sandbox.docker.image.dockerfile import expand
from gitteam.sandbox.docker.image.recipe import Recipe, read_text

_USUAL_PATHS = (".devcontainer/devcontainer.json", ".devcontainer.json")
_IN_SUBFOLDER = re.compile(r"\.devcontainer/[^/]+/devcontainer\.json")
# These features serve the person at the editor, or cannot work in a sandbox anyway.
_NEEDLESS_FEATURE = re.compile(
    r"(.*/)?(common-utils|git|git-lfs|github-cli|sshd|desktop-lite|claude-code"
    r"|docker-in-docker|docker-outside-of-docker)([:@].*)?"
)
_VARIABLE = re.compile(r"\$\{(\w+)(?::(\w+)(?::([^}]{0,1000}))?)?\}")


def find_devcontainer(files: ProjectFiles) -> str | None:
    in_subfolders = filter(_IN_SUBFOLDER.fullmatch, files.files_under(".devcontainer"))
    paths = (*_USUAL_PATHS, *in_subfolders)
    return next((path for path in paths if files.read(path) is not None), None)


def read_devcontainer(files: ProjectFiles, path: str) -> Recipe:
    try:
        settings = json5.loads(read_text(files, path))
        _check_features(path, settings.get("features") or {})
        if "dockerComposeFile" in settings:
            recipe = _from_compose(files, path, settings)
        else:
            recipe = _from_image_or_build(files, path, settings)
        env = {**settings.get("containerEnv", {}), **settings.get("remoteEnv", {})}
        return replace(
            recipe,
            args=_filled_in(recipe.args, files.root),
            env=_filled_in({**recipe.env, **env}, files.root),
        )
    except (ValueError, yaml.YAMLError) as error:
        problem = f"{path} cannot be read: {str(error).replace('<string>:', 'line ')}"
    except (AttributeError, TypeError):
        problem = f"{path} cannot be read: a setting has the wrong type."
    raise GitteamError(problem, "Correct it, or set `image`.")


def _check_features(path: str, features: dict[str, Any]) -> None:
    needed = [name for name in features if not _NEEDLESS_FEATURE.fullmatch(name)]
    if needed:
        raise GitteamError(
            f"{path} uses features, which gitteam cannot install: {', '.join(needed)}.",
            "Run `devcontainer build --workspace-folder . --image-name my-tools`, "
            'and set image = "my-tools" in .gitteam/config.toml.',
        )


def _from_image_or_build(files: ProjectFiles, path: str, settings: dict[str, Any]) -> Recipe:
    # Older files have `dockerFile` and `context` outside `build`.
    build = {**settings, **settings.get("build", {})}
    if name := build.get("dockerfile") or build.get("dockerFile"):
        dockerfile = _beside(path, name)
        context = _beside(path, build.get("context", "."))
        text = read_text(files, dockerfile)
        return Recipe(dockerfile, text, context, build.get("args", {}), build.get("target"))
    if not settings.get("image"):
        raise ValueError("it has no `image`, `build.dockerfile` or `dockerComposeFile`.")
    return Recipe(path, f"FROM {_fill_in(settings['image'], files.root)}")


def _from_compose(files: ProjectFiles, path: str, settings: dict[str, Any]) -> Recipe:
    """Use the image of the service in which the editor runs. No other service is started."""
    names, name = settings["dockerComposeFile"], settings.get("service")
    paths = [_beside(path, each) for each in ([names] if isinstance(names, str) else names)]
    service: dict[str, Any] = {}
    for each in paths:
        # BaseLoader reads every value as text, and accepts Compose's own tags.
        services = yaml.load(read_text(files, each), yaml.BaseLoader).get("services", {})
        own = services.get(name, {})
        service |= {**own.get("<<", {}), **own}
    env = _compose_variables(service.get("environment", {}))
    if build := service.get("build"):
        build = {"context": build} if isinstance(build, str) else build
        context = _beside(paths[0], expand(build.get("context", "."), {}))
        dockerfile = posixpath.normpath(f"{context}/{build.get('dockerfile', 'Dockerfile')}")
        args = _compose_variables(build.get("args", {}))
        text = read_text(files, dockerfile)
        return Recipe(dockerfile, text, context, args, build.get("target"), env)
    if not service.get("image"):
        raise ValueError(f"its Compose files have no service `{name}` with an image or a build.")
    return Recipe(path, f"FROM {expand(service['image'], {})}", env=env)


def _compose_variables(given: dict[str, str] | list[str]) -> dict[str, str]:
    if isinstance(given, list):
        given = {name: value for name, _, value in (each.partition("=") for each in given)}
    return {name: expand(value, {}) for name, value in given.items() if value and name != "<<"}


def _beside(file: str, relative: str) -> str:
    relative = relative.replace("${localWorkspaceFolder}", "/")
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), relative).lstrip("/"))


def _filled_in(values: Any, root: Path) -> dict[str, str]:
    return {name: _fill_in(str(value), root) for name, value in values.items() if value is not None}


def _fill_in(text: str, root: Path) -> str:
    """Replace the format's variables. Those of the user may be secret, so they read as unset."""

    def value(match: re.Match[str]) -> str:
        kind, name, default = match.groups("")
        if kind.endswith("WorkspaceFolder"):
            return str(root)
        if kind.endswith("WorkspaceFolderBasename"):
            return root.name
        if kind == "containerEnv":
            return f"${{{name}:-{default}}}"
        return default if name else match[0]

    return _VARIABLE.sub(value, text)
