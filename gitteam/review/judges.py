"""Lists the roles that any review may call on, so that their models are checked beforehand."""

from dataclasses import replace

from gitteam.config import Config
from gitteam.model.choice import review_model
from gitteam.review import refuter
from gitteam.review.panel import panel_roles
from gitteam.roles.library import Roles
from gitteam.roles.role import Role


def judges(roles: Roles, config: Config) -> list[Role]:
    """Return the panel and the refuter, each with the model that it runs on."""
    chosen = [*panel_roles(roles, config.lenses), roles.get(refuter.ROLE)]
    return [replace(role, model=role.model or review_model(config)) for role in chosen]
