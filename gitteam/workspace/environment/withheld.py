"""Recognises a failure for want of a variable or a login that the sandbox kept from a command."""

import json
import os
import re
from collections.abc import Iterator

from gitteam.config import CONFIG_FILE, SIGN_IN_VARIABLES, Config
from gitteam.workspace.environment.registries import Registries

# A sandbox has these, with its own value or the user's.
_PRESENT = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|SHLVL|(OLD)?PWD|TERM|TMPDIR|TZ|LANG|LC_\w+|CI|_+|GITTEAM_\w+"
)
_NEEDS = re.compile(
    r"\b(KeyError|env\w*|variable|(un)?set|export|unbound|need|requir|missing|(un)?defined|provide"
    r"|empty|absent|must|expected|no\b|not\b)",
    re.IGNORECASE,
)
_PROXY_WANTS_LOGIN = re.compile(r"\bE?407\b|proxy authentication|proxy auth", re.IGNORECASE)
_BY_PROXY = "gitteam refused "
_REGISTRY_WANTS_LOGIN = re.compile(
    r"\bE?40[13]\b|unauthorized|authentication (required|failed)", re.IGNORECASE
)


def explain_withheld(output: str, config: Config, stage: str = "ci") -> str | None:
    """Name what was withheld and its grant. This is safe to show to an agent: it has no values."""
    key = "setup_env" if stage == "setup" else "env"
    granted = {*config.env, *(config.setup_env if stage == "setup" else ())}
    registries = Registries()
    if _PROXY_WANTS_LOGIN.search(output):
        with_login = {name for name in registries.proxies if "@" in os.environ.get(name, "")}
        if proxies := sorted(with_login - granted):
            return (
                f"The proxy wants a login, and the sandbox withheld the one in ${proxies[0]}. "
                f"Grant it with {grant_line(key, *proxies)}."
            )
    passed = granted | registries.env.keys() | registries.proxies.keys()
    if names := sorted(set(_variables_named_in(output)) - passed - set(SIGN_IN_VARIABLES)):
        return (
            f"The sandbox withheld ${', $'.join(names)}, which this output names. "
            f"If that is the cause, grant it with {grant_line(key, *names)}."
        )
    if stage == "setup" and _REGISTRY_WANTS_LOGIN.search(output) and _BY_PROXY not in output:
        return (
            "A server did not accept set-up's login, or got none. If yours is right, grant it to "
            f"set-up alone, as in {grant_line('setup_read', '~/.npmrc')}, or with `setup_env`."
        )
    return None


def grant_line(key: str, *values: object) -> str:
    return f"`{key} = {json.dumps(values, ensure_ascii=False)}` in {CONFIG_FILE}"


def _variables_named_in(output: str) -> Iterator[str]:
    """Yield the user's variables that the output names. A plain word must be asked for by name."""
    # Some libraries report DATABASE_URL as the field database_url.
    words = set(re.findall(r"\w+", output.upper()))
    asked_for = set(re.findall(r"\w+", " ".join(filter(_NEEDS.search, output.splitlines()))))
    for name in os.environ:
        is_named = name.upper() in words if "_" in name else name in asked_for and name.isupper()
        if is_named and not _PRESENT.fullmatch(name):
            yield name
