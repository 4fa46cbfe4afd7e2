"""Chooses the model in place of a Claude default, for a user who has only another vendor."""

from gitteam.config import Config
from gitteam.model.prices import Model
from gitteam.model.vendors import VENDORS, is_claude_set_up, names_vendor, split_vendor


def review_model(config: Config) -> str:
    return config.review_model or claude_or("opus", config.model, config)


def key_variables(config: Config) -> list[str]:
    """Name the variables that hold the keys for the config's two models."""
    vendors = (split_vendor(name)[0] for name in (config.model, review_model(config)))
    return sorted({VENDORS[each].key_variable if each else "ANTHROPIC_API_KEY" for each in vendors})


def claude_or(wanted: str, other: str, config: Config) -> str:
    """Return `wanted`, unless it is Claude and out of reach while `other` is another vendor's."""
    if not names_vendor(other) or is_claude_set_up(config):
        return wanted
    return wanted if Model.named(wanted, config.provider).has_vendor else other
