"""Chooses the model in place of a Claude default, for a user who has only another vendor."""

from gitteam.config import Config
from gitteam.model.prices import Model
from gitteam.model.vendors import is_claude_set_up, names_vendor


def review_model(config: Config) -> str:
    return config.review_model or claude_or("opus", config.model, config)


def claude_or(wanted: str, other: str, config: Config) -> str:
    """Return `wanted`, unless it is Claude and out of reach while `other` is another vendor's."""
    if not names_vendor(other) or is_claude_set_up(config):
        return wanted
    return wanted if Model.named(wanted, config.provider).has_vendor else other
