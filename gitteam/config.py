"""Reads and validates `.gitteam/config.toml`, team templates and the flags that override them."""

import json
import os
import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from gitteam.errors import GitteamError
from gitteam.git.project_files import CheckoutFiles
from gitteam.paths import template
from gitteam.text import did_you_mean, one_line
from gitteam.toml import parse_toml

CONFIG_FILE = ".gitteam/config.toml"
_TEMPLATE_FOLDER = ".gitteam/teams"
LEAD = "lead"
USER = "user"
MAX_FILE_BYTES = 1024 * 1024
_MAX_TEAMMATES = 10_000

SandboxName = Literal["auto", "bubblewrap", "kernel", "docker", "none"]
_SIZES = frozenset({"max_memory", "max_disk", "container_memory"})
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])i?)?b?", re.IGNORECASE)
SIGN_IN_VARIABLES = ("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR")
"""Only an outside agent's program gets these, even if `env` or `setup_env` lists them."""
_MAY_BE_ZERO = frozenset({"ci_retries", "max_depth"})


@dataclass(frozen=True, kw_only=True)
class Detected:
    """What detection adds to a config, besides the `ci` and `setup` that were not set."""

    ci: bool = False
    setup: bool = False
    """These two tell whether that command is a guess."""
    relock: str = ""
    """This command updates the lock files to match the manifests."""
    installs: tuple[str | None, ...] = (None,)
    """`setup` installs into these folders. None stands for anything that cannot be lent."""
    left_out: tuple[str, ...] = ()
    """Each line names a step of the project's own that the gate does not run, and says why."""


@dataclass(frozen=True, kw_only=True)
class Config:
    """Holds every setting; docs/config.md explains them. `None` means "detect it"."""

    version: Literal[1] = 1

    ci: str | None = None
    setup: str | None = None
    services: tuple[str, ...] = ()
    ci_parallel: int = max(2, (os.cpu_count() or 1) // 2)
    ci_batch: int = 1
    ci_timeout: float = 1800
    ci_retries: int = 0
    setup_timeout: float = 1800

    target: str | None = None
    land: Literal["local", "push", "pr"] = "local"
    remote: str = "origin"
    pr_per_task: bool = False
    protect: tuple[str, ...] | None = None
    approve: Literal["protected", "all"] = "protected"
    skip_guards: tuple[str, ...] = ()

    model: str = "sonnet"
    review_model: str | None = None
    provider: Literal["anthropic", "bedrock", "vertex", "foundry"] = "anthropic"
    base_url: str | None = None
    agent: str = "builtin"
    agent_command: str | None = None
    trusted_agents: tuple[str, ...] = ()

    teammates: int = 3
    roles: tuple[str, ...] = ()
    lenses: tuple[str, ...] = ()
    review_ignore: tuple[str, ...] = ()

    sandbox: SandboxName = "auto"
    image: str | None = None
    container_memory: str | None = None
    container_cpus: float = 2
    container_pids: int | None = None
    cluster: str | None = None

    network: bool = False
    hosts: tuple[str, ...] = ()
    ports: tuple[int, ...] | dict[str, int] = ()
    share_ports: bool = False
    env: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    setup_env: tuple[str, ...] = ()
    setup_read: tuple[str, ...] = ()

    budget_usd: float = 20
    max_tokens: int = 20_000_000
    max_rounds: int = 5
    max_turns: int = 200
    max_messages: int = 30
    max_tasks: int = 50
    max_depth: int = 2
    max_memory: str | None = None
    max_processes: int | None = None
    max_disk: str | None = None
    command_timeout: float = 600
    model_timeout: float = 90
    agent_timeout: float = 3600

    source: Path | None = field(default=None, compare=False)
    started_in: Path | None = field(default=None, compare=False)
    """gitteam was started in this folder."""
    asks_person: bool = field(default=False, compare=False)
    """A person is there to decide on what a command was refused."""
    detected: Detected | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        for key in ("env", "setup_env"):
            names = tuple(name for name in getattr(self, key) if name not in SIGN_IN_VARIABLES)
            object.__setattr__(self, key, names)

    @property
    def default_role(self) -> str:
        return self.roles[0] if self.roles else "coder"

    @property
    def host_ports(self) -> tuple[int, ...]:
        return tuple(self.ports.values() if isinstance(self.ports, dict) else self.ports)

    @property
    def members(self) -> tuple[str, ...]:
        """Return the names that can receive mail before a run starts."""
        numbers = range(1, self.teammates + 1)
        roles = self.roles or (self.default_role,)
        return (LEAD, USER, *(f"{role}-{number}" for role in roles for number in numbers))

    def paths_to_copy(self, root: Path) -> list[Path]:
        """List the files and folders in the checkout at `root` that `copy` matches."""
        patterns = (pattern.strip("/") for pattern in self.copy)
        return [path for each in patterns if Path(each).parts for path in root.glob(each)]

    def override(self, **flags: Any) -> "Config":
        """Return a copy with these flags applied, skipping those that are `None`."""
        given = {key: value for key, value in flags.items() if value is not None}
        return replace(self, **_validate(given, "the options", ""))


KEYS = tuple(setting.name for setting in fields(Config) if setting.compare)


def load_config(root: Path, base: Config | None = None) -> Config:
    if (data := CheckoutFiles(root).read(CONFIG_FILE)) is None:
        return base or Config()
    return replace(parse_config(data, CONFIG_FILE, base), source=root / CONFIG_FILE)


def template_file(name: str) -> str:
    return f"{_TEMPLATE_FOLDER}/{name}.toml"


def load_template(root: Path | None, name: str) -> Config:
    """Load a team template: the one in the project at `root`, or else one that gitteam ships."""
    shipped = {path.stem: path for path in sorted(template("teams").glob("*.toml"))}
    project = CheckoutFiles(root) if root else None
    if project and (data := project.read(template_file(name))) is not None:
        return parse_config(data, str(project.root / template_file(name)))
    if name in shipped:
        return parse_config(shipped[name].read_bytes(), str(shipped[name]))
    own = map(Path, project.files_under(_TEMPLATE_FOLDER) if project else [])
    names = dict.fromkeys([*shipped, *(path.stem for path in own if path.suffix == ".toml")])
    raise GitteamError(
        f"There is no team template `{name}`.",
        f"{did_you_mean(name, names)}The templates are: {', '.join(names)}.",
    )


def parse_config(data: bytes, name: str, base: Config | None = None) -> Config:
    """Parse a TOML file, and return `base` with the file's settings applied."""
    if len(data) > MAX_FILE_BYTES:
        raise GitteamError(
            f"{name} is larger than the limit of {MAX_FILE_BYTES:,} bytes.",
            "Move long commands into scripts.",
        )
    try:
        text = data.decode("utf-8-sig")
        values = parse_toml(text)
    except UnicodeDecodeError:
        raise GitteamError(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None
    except RecursionError:
        raise GitteamError(f"{name} is nested too deeply.", "Remove the extra brackets.") from None
    except ValueError as error:
        last_line = f"line {len(text.splitlines())}"
        raise GitteamError(
            f"{name} is not valid TOML: {str(error).replace('end of document', last_line)}.",
            'Fix that line. Text needs straight quotes, as in ci = "make test".',
        ) from None
    return replace(base or Config(), **_validate(values, name, text))


def parse_size(text: str) -> int:
    """Return the bytes in a size such as "512m" or "4 GiB". Units are powers of 1,024."""
    found = _SIZE.fullmatch(text)
    size = float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower()) if found else 0
    if not 2**20 <= size < 2**60:
        raise ValueError('It should be a size of at least "1m", such as "512m" or "4g"')
    return int(size)


def _validate(values: dict[str, Any], name: str, text: str) -> dict[str, Any]:
    """Check and convert settings. `name` and `text` are their file's, for error messages."""
    checked = {}
    for key, value in values.items():
        where = name
        if found := re.search(rf"""^[ \t\["']*+{re.escape(key)}\b""", text, re.MULTILINE):
            line = text.count("\n", 0, found.start()) + 1
            where = f"{name}, line {line}"
        if key not in KEYS:
            raise GitteamError(
                f"{where}: unknown key `{one_line(key)}`.",
                did_you_mean(key, KEYS) or f"The keys are: {', '.join(KEYS)}.",
            )
        try:
            checked[key] = _convert(key, value)
        except ValueError as error:
            raise GitteamError(
                f"{where}: `{key}` cannot be {one_line(repr(value))}.",
                f"{error}. Change or remove it.",
            ) from None
    return checked


def _convert(key: str, value: Any) -> Any:
    # Imported here, because importing pydantic takes longer than running a board command.
    from pydantic import TypeAdapter, ValidationError

    if key in _SIZES:
        parse_size(str(value))
    adapter: TypeAdapter[Any] = TypeAdapter(Config.__annotations__[key])
    try:
        typed = adapter.validate_json(json.dumps(value, default=str), strict=True)
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].replace("Input", "It")) from None
    if key == "review_ignore":
        from gitteam.path_patterns import path_patterns

        path_patterns(typed)  # Raises a ValueError that names a pattern that is not valid.
    if type(typed) in (int, float):
        may_be_zero = key in _MAY_BE_ZERO
        if not (0 < typed < float("inf") or (may_be_zero and typed == 0)):
            raise ValueError("It should be 0 or more" if may_be_zero else "It should be above 0")
        if key == "teammates" and typed > _MAX_TEAMMATES:
            raise ValueError(f"The limit is {_MAX_TEAMMATES:,}")
    return typed
