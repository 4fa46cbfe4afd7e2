"""Finds the registries that a project uses, without knowing the name of any."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from gitteam.git.held_text import matching_lines
from gitteam.git.repo import Repo
from gitteam.sandbox.hosts.addresses import is_loopback, parse_address
from gitteam.sandbox.hosts.policy import Destination, HostPattern

_LOCK_FILES = (
    *("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "package-lock.json", "pnpm-lock.yaml"),
    *("npm-shrinkwrap.json", "yarn.lock", "Cargo.lock", "Gemfile.lock"),
)
_SETTINGS_FILES = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", "requirements*.txt", "requirements/*.txt"),
    *("pyproject.toml", "uv.toml", "Pipfile", ".cargo/config.toml"),
)
_URL = r"""["']?(?:git\+|sparse\+)?(?P<scheme>https?)://(?:[^/\s]*@)?(?P<host>[^/\s"',}]+)"""
# A lock file also has links to its packages' sponsors, which set-up never needs.
_DOWNLOAD = re.compile(
    rf"""(?:"resolved":|\bresolved|\b(?:tarball|repo|remote):|\b(?:url|registry|git|source) =)"""
    rf" *{_URL}"
)
_REGISTRY = re.compile(
    rf"""(?:(?:registry|RegistryServer|\bindex|index-url|find-links)"?|^-[if])[ =:\[]+{_URL}"""
)
_INDEX_TABLE = re.compile(r"\[\[(.*\.)?(index|source)\]\]")
_URL_KEY = re.compile(rf"^url *= *{_URL}")

_PIP = "-m pip download -q --retries 0 --no-deps --only-binary :all: six"
# Each fetches one small package and runs none of it. The key finds the projects that need it.
_PROBES = {
    r"\b(pip3?|uv|poetry|pdm|pyproject\.toml|setup\.py|requirements)\b": (
        f"python3 {_PIP} || {{ python3 -m venv v && v/bin/python {_PIP}; }}"
    ),
    r"\buv\b": "uv pip install -q --target . --no-deps --only-binary :all: six",
    r"\b(npm|pnpm|yarn|bun|package\.json)\b": "npm pack --ignore-scripts --fetch-retries 0 ms",
    r"\byarn\b": "echo {} > package.json && yarn add ms@2.1.3",
    r"\b[Cc]argo\b": "cargo init --vcs none --name a && echo 'itoa = \"1\"' >> Cargo.toml "
    "&& cargo fetch",
    r"\bgo[. ]mod\b": "go mod init a && go get rsc.io/quote@v1.5.2",
}


@lru_cache(maxsize=1)
def named_hosts(repo: Repo, commit: str) -> list[str]:
    """List the hosts in a commit's lock files and package managers' settings. This blocks.

    Only a registry in the settings gets a port, which lets it be at a private address.
    """
    downloads = map(_DOWNLOAD.search, matching_lines(repo.git, commit, "://", _LOCK_FILES))
    entries = {each.host for each in _destinations(downloads) if _is_name(each.host)}
    settings = matching_lines(repo.git, commit, r"://|^\[", _SETTINGS_FILES)
    return sorted(entries.union(map(str, _destinations(_registries(settings)))))


def probe_script(project: str) -> str:
    """Write a script that makes each package manager named in `project` use its registry.

    A project with no dependency names no registry, and an index may keep its files on another host.
    """
    probes = (probe for sign, probe in _PROBES.items() if re.search(sign, project))
    return "\n".join(f'(cd "$(mktemp -d)" && {{ {probe}; }})' for probe in probes)


def _is_name(host: str) -> bool:
    """As an entry, an address or `localhost` would be granted even though it is private."""
    return not (parse_address(host) or is_loopback(host))


def _registries(lines: list[str]) -> Iterator[re.Match[str] | None]:
    in_index_table = False
    for line in map(str.strip, lines):
        if line.startswith("["):
            in_index_table = bool(_INDEX_TABLE.match(line))
        elif not line.startswith(("#", ";")):
            yield _REGISTRY.search(line) or (_URL_KEY.match(line) if in_index_table else None)


def _destinations(urls: Iterator[re.Match[str] | None]) -> Iterator[Destination]:
    for scheme, host in {url.group("scheme", "host") for url in urls if url}:
        with suppress(ValueError):  # The host may be a variable, such as ${REGISTRY}.
            pattern = HostPattern.parse(host)
            yield Destination(pattern.host, pattern.port or (443 if scheme == "https" else 80))
