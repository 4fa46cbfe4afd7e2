"""Sums up what decides how a change is judged, so that a different reviewer starts afresh."""

from collections.abc import Sequence
from dataclasses import replace

from gitteam.config import Config
from gitteam.model.choice import review_model
from gitteam.model.prices import Model
from gitteam.review import refuter
from gitteam.review.briefing import RULES
from gitteam.review.change.project_rules import ProjectRules
from gitteam.review.ids import digest
from gitteam.review.panel import panel_roles
from gitteam.roles.library import Roles


def setup_digest(config: Config, roles: Roles, rules: ProjectRules, paths: Sequence[str]) -> str:
    """Hash the models, the roles, and the project's rules for these paths."""
    panel = sorted(panel_roles(roles, config.lenses), key=lambda role: role.name)
    judges = [*panel, roles.get(refuter.ROLE)]
    models = [Model.named(role.model or review_model(config), config.provider) for role in judges]
    skills = rules.skills({name for role in judges for name in role.skills})
    return digest(
        RULES,
        config.agent,
        models,
        [replace(role, source="") for role in judges],
        skills,
        rules.digest(paths),
    )
