"""Finds the user's logins for their package registries, which the proxy adds to requests."""

import netrc
import os
import re
import tomllib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from gitteam.sandbox.hosts.addresses import is_loopback, normal_host
from gitteam.sandbox.hosts.policy import WEB_PORTS, HostPattern
from gitteam.sandbox.hosts.upstream import Login

# GOPROXY separates its URLs with commas or bars.
_URL = re.compile(r"""https?://(?:[^\s"'/]*@)?[^\s"',|]+""")
_NPM_VARIABLE = re.compile(r"\$\{(\w+)\??\}")


@dataclass(frozen=True)
class RegistryUrl:
    server: HostPattern
    tls: bool
    path: str
    source: str
    user: str = field(repr=False)
    password: str = field(repr=False)

    def login(self, header: str) -> Login:
        # A Python index keeps its files beside its `simple` folder.
        folder = re.sub(r"/\+?simple$", "", self.path.rstrip("/")) + "/"
        return Login(self.server, self.tls, folder, header.strip(), self.source)


def read_settings(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def registry_urls(text: str, source: str) -> Iterator[RegistryUrl]:
    for found in _URL.findall(text):
        with suppress(ValueError):
            url = urlsplit(found)
            tls = url.scheme == "https"
            server = HostPattern(normal_host(url.hostname or ""), url.port or WEB_PORTS[url.scheme])
            user, password = unquote(url.username or ""), unquote(url.password or "")
            yield RegistryUrl(server, tls, unquote(url.path), source, user, password)


def url_logins(urls: Sequence[RegistryUrl]) -> Iterator[Login]:
    """Yield the login in each URL, or else the one that netrc has for its host."""
    path = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
    try:
        machines = netrc.netrc(path).hosts
    except (OSError, ValueError, netrc.NetrcParseError):
        machines = {}
    for url in urls:
        if url.server.host in machines and not url.password:
            user, _, password = machines[url.server.host]
            yield replace(url, source=str(path)).login(_basic(user, password or ""))
        elif url.user or url.password:
            yield url.login(_basic(url.user, url.password))


def npm_logins(npmrc: Path, urls: Sequence[RegistryUrl]) -> Iterator[Login]:
    """Yield a login for each registry that has lines such as `//host/path/:_authToken=...`."""
    registries: dict[str, dict[str, str]] = {}
    for line in read_settings(npmrc).splitlines():
        key, _, value = line.strip().partition("=")
        if key.startswith("//"):
            address, _, name = key.strip().rpartition(":")
            text = _NPM_VARIABLE.sub(lambda found: os.environ.get(found[1], ""), value)
            registries.setdefault(address, {})[name] = text.strip(" \t\"'")
    for address, settings in registries.items():
        if header := _npm_header(settings):
            url = f"{_scheme_of(address, urls)}:{address}"
            yield from (each.login(header) for each in registry_urls(url, str(npmrc)))


def _scheme_of(address: str, urls: Sequence[RegistryUrl]) -> str:
    """npm's logins have no scheme. That of the configured registry counts, or else the usual."""
    for plain in registry_urls(f"http:{address}", ""):
        configured = [url.tls for url in urls if url.server == plain.server]
        if not any(configured) and (configured or is_loopback(plain.server.host)):
            return "http"
    return "https"


def _npm_header(settings: dict[str, str]) -> str:
    if token := settings.get("_authToken"):
        return f"Bearer {token}"
    if encoded := settings.get("_auth"):
        return f"Basic {encoded}"
    with suppress(KeyError, ValueError):
        return _basic(settings["username"], b64decode(settings["_password"]).decode())
    return ""


def cargo_logins(config: Path) -> dict[str, Login]:
    """Return the login of each registry of the user's, by the variable that Cargo reads it from."""
    settings: dict[str, tuple[str, str]] = {}
    for path in (config, config.with_name("credentials.toml")):
        variables = _as_cargo_variables(read_settings(path))
        settings |= {name: (value, str(path)) for name, value in variables}
    settings |= {name: (value, name) for name, value in os.environ.items()}
    logins = {}
    for name, (token, source) in settings.items():
        if name.startswith("CARGO_REGISTRIES_") and name.endswith("_TOKEN"):
            index, _ = settings.get(name.removesuffix("TOKEN") + "INDEX", ("", ""))
            # Cargo sends no token to an index that is a git repository.
            for url in registry_urls(index, source) if index.startswith("sparse+") else ():
                logins[name] = url.login(token)
    return logins


def _as_cargo_variables(text: str) -> Iterator[tuple[str, str]]:
    with suppress(tomllib.TOMLDecodeError, AttributeError):
        registries: dict[str, dict[str, Any]] = tomllib.loads(text).get("registries", {})
        for name, table in registries.items():
            for key, value in table.items():
                yield f"CARGO_REGISTRIES_{name}_{key}".upper().replace("-", "_"), str(value)


def _basic(user: str, password: str) -> str:
    return f"Basic {b64encode(os.fsencode(f'{user}:{password}')).decode()}"
