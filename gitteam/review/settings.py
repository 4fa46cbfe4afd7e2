"""Loads the config, roles and guards for a review, so that the change cannot choose them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gitteam.config import (
    CONFIG_FILE,
    Config,
    load_config,
    load_template,
    parse_config,
    template_file,
)
from gitteam.git.diffs import changed_paths
from gitteam.git.objects import read_path
from gitteam.git.project_files import CheckoutFiles, CommittedFiles
from gitteam.git.repo import Repo
from gitteam.guards.load import HOOKS_FILE, Guards, load_guards
from gitteam.review.base import ReviewRequest
from gitteam.roles.library import ROLE_FOLDERS, Roles, load_roles, load_roles_at
from gitteam.roles.role import Role
from gitteam.workspace.reading.commit_files import objects_git


@dataclass(frozen=True)
class Overrides:
    """Holds what the caller adds to the config and roles that the repository's files define."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    template: str | None = None
    roles: Sequence[Role] = ()
    find_issues: Callable[[str], str] | None = None
    """Returns the text of the issues that a change's description links. It blocks."""
    checkout_is_base: bool = False
    """The checkout holds nothing of the change, so even settings that it edits are read there."""


def edit_test(repo: Repo, request: ReviewRequest) -> Callable[..., bool]:
    changed = changed_paths(objects_git(repo), request.base, request.head)

    def is_edited(*paths: str) -> bool:
        """Check the paths, what they link to and their parent folders, in any letter case."""
        targets = [os.path.relpath(os.path.realpath(repo.root / path), repo.root) for path in paths]
        watched = {f"{path.lower()}/" for path in (*paths, *targets)}
        edited = (f"{path.lower()}/" for path in changed)
        return any(a.startswith(b) or b.startswith(a) for a in edited for b in watched)

    return is_edited


def _edits_in_checkout(
    repo: Repo, request: ReviewRequest, overrides: Overrides
) -> Callable[..., bool]:
    return (lambda *_: False) if overrides.checkout_is_base else edit_test(repo, request)


def unedited_settings(
    repo: Repo, request: ReviewRequest, overrides: Overrides
) -> tuple[Config, Roles]:
    """Load the checkout's config and roles, but take from the base any that the change edits."""
    is_edited = _edits_in_checkout(repo, request, overrides)
    config = Config()
    if name := overrides.template:
        if is_edited(template_file(name)):
            on_base = config_at(repo, request.base, template_file(name), config)
            config = on_base or load_template(None, name)
        else:
            config = load_template(repo.root, name)
    if is_edited(CONFIG_FILE):
        config = config_at(repo, request.base, CONFIG_FILE, config) or config
    else:
        config = load_config(repo.root, config)
    roles = load_roles(repo.root)
    if is_edited(*ROLE_FOLDERS, *(role.source for role in roles.all())):
        roles = load_roles_at(repo, request.base)
    for role in overrides.roles:
        # A role made in code may be a copy of one that was read from an edited file.
        if not is_edited(role.source):
            roles.add(role)
    return config, roles


def unedited_guards(
    repo: Repo,
    request: ReviewRequest,
    overrides: Overrides,
    config: Config,
    warn: Callable[[str], None],
) -> Guards:
    """Load the checkout's guards, or the base's if the change edits them or their scripts."""
    is_edited = _edits_in_checkout(repo, request, overrides)
    if not is_edited(".claude", HOOKS_FILE):
        guards = load_guards(CheckoutFiles(repo.root), config, warn)
        if not is_edited(*(name for hook in guards.hooks.hooks for name in hook.scripts.files)):
            return guards
    return load_guards(CommittedFiles(repo.git, request.base, untracked_too=True), config, warn)


def trusted_settings(repo: Repo, commit: str) -> tuple[Config, Roles]:
    """Load the config and roles of `commit`, without any setting that would start a program."""
    roles = load_roles_at(repo, commit)
    for role in roles.all():
        roles.add(replace(role, agent=None, mcp_servers={}, hooks={}))
    config = config_at(repo, commit, CONFIG_FILE, Config()) or Config()
    return replace(config, agent="builtin"), roles


def config_at(repo: Repo, commit: str, path: str, defaults: Config) -> Config | None:
    kind, data = read_path(objects_git(repo), commit, path)
    return parse_config(data, f"{path} in {commit[:10]}", defaults) if kind == "blob" else None
