"""Reads the user's proxy, certificate and registry settings. A sandbox gets them without logins."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from urllib.request import getproxies_environment

from gitteam.sandbox.hosts.upstream import STAND_IN_TOKEN, Certificates, Upstream
from gitteam.secrets import Secrets
from gitteam.text import without_url_logins
from gitteam.workspace.environment.registry_logins import (
    cargo_logins,
    npm_logins,
    read_settings,
    registry_urls,
    url_logins,
)

CERTIFICATES_FILE = ".config/gitteam/certificates.pem"
"""Set-up's home holds the certificate authorities here, if the proxy adds a login over TLS."""
_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE", "npm_config_cafile", "CARGO_HTTP_CAINFO"),
)
_VARIABLES = re.compile(
    r"(SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO"
    r"|PIP_(CERT|(EXTRA_)?INDEX_URL|NO_INDEX|TRUSTED_HOST|FIND_LINKS|DEFAULT_TIMEOUT)"
    r"|UV_((DEFAULT_)?INDEX|(EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|NATIVE_TLS|SYSTEM_CERTS)"
    r"|NPM_CONFIG_(REGISTRY|CAFILE)|COREPACK_NPM_REGISTRY"
    r"|YARN_(REGISTRY|NPM_REGISTRY_SERVER|UNSAFE_HTTP_WHITELIST)"
    r"|GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|FLAGS|TOOLCHAIN)"
    r"|CARGO_(HTTP_CAINFO|REGISTRIES_\w+_INDEX))",
    re.IGNORECASE,
)
_NPMRC, _CARGO_CONFIG = ".npmrc", ".cargo/config.toml"
_MAC_SETTINGS = "~/Library/Application Support"
# Each file's name in a home folder, and the places where the user may keep it instead.
_FILES = {
    ".config/pip/pip.conf": (
        *("$PIP_CONFIG_FILE", "$XDG_CONFIG_HOME/pip/pip.conf"),
        f"{_MAC_SETTINGS}/pip/pip.conf",
    ),
    ".pip/pip.conf": (),
    ".config/uv/uv.toml": ("$UV_CONFIG_FILE", "$XDG_CONFIG_HOME/uv/uv.toml"),
    _NPMRC: ("$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig"),
    _CARGO_CONFIG: ("$CARGO_HOME/config.toml", "~/.cargo/config"),
    ".config/go/env": ("$GOENV", "$XDG_CONFIG_HOME/go/env", f"{_MAC_SETTINGS}/go/env"),
}
# A sandbox sees these as they are. They are read only for the hosts that they name.
_SYSTEM_FILES = (
    *("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml"),
    *("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"),
)
# pnpm would put its store in the project, because the home is on a different mount.
_PNPM_STORE = {".config/pnpm/rc": "store-dir=~/.local/share/pnpm/store\n"}
# These hold credentials, or name folders of the user's that a sandbox cannot write to.
_PRIVATE_KEY = re.compile(
    r"auth|token|passw|secret|credential|key|user|client-cert|cache|prefix|[-_]dir|gopath",
    re.IGNORECASE,
)
# In a sandbox, these would override the variables that lead to gitteam's proxy.
_PROXY_KEY = re.compile(r"(?:(https?|no)[-_.]?)?proxy", re.IGNORECASE)
_PATH_SETTING = re.compile(r"""(?:cert|cafile|cainfo|find-links)\s*=\s*["'\[]*(/[^"'\n]+)""")


class Registries:
    def __init__(self, granted: Collection[str] = ()) -> None:
        """`granted` names the variables and files that set-up gets whole, logins included."""
        variables = {key: value for key, value in os.environ.items() if _VARIABLES.fullmatch(key)}
        places = {name: _place_of(name) for name in _FILES}
        files = {name: read_settings(path) for name, path in places.items() if os.path.isfile(path)}
        public = {name: _public_lines(text) for name, text in files.items()}

        self.env = {name: without_url_logins(value) for name, value in variables.items()}
        copies = {name: Secrets().redact(without_url_logins(public[name])) for name in public}
        self.home_files = {name: text.encode() for name, text in (copies | _PNPM_STORE).items()}
        named = [*self.env.values(), *_PATH_SETTING.findall("".join(copies.values()))]
        self.paths = [Path(each) for each in named if os.path.isabs(each) and os.path.exists(each)]
        """These are the certificates and local package folders that the settings name."""

        proxies = dict(_proxies_in("\n".join(files.values()))) | getproxies_environment()
        self.proxies = _proxy_variables(proxies)
        """These are for a sandbox that has the machine's own network."""

        sources = variables | {str(places[name]): text for name, text in public.items()}
        urls = [url for source, text in sources.items() for url in registry_urls(text, source)]
        cargo = cargo_logins(places[_CARGO_CONFIG])
        logins = [*npm_logins(places[_NPMRC], urls), *cargo.values(), *url_logins(urls)]
        system = "".join(read_settings(Path(name)) + "\n" for name in _SYSTEM_FILES)
        urls += registry_urls(_public_lines(system), "")
        servers = {url.server for url in urls} | {login.server for login in logins}
        self.hosts = sorted(server.entry for server in servers)
        """These are the user's registries, each as `host:port`."""

        certificates = Certificates(filter(Path.is_file, self.paths))
        kept_outside = tuple(each for each in logins if each.source not in granted)
        self.upstream = Upstream(proxies, (), certificates)
        self.setup_upstream = Upstream(proxies, kept_outside, certificates)
        self._cargo_tokens = [name for name, login in cargo.items() if login in kept_outside]

    @property
    def adds_login_over_tls(self) -> bool:
        return any(login.tls for login in self.setup_upstream.logins)

    def login_variables(self, home: Path) -> dict[str, str]:
        """Return the variables that set-up needs, so that its proxy can add the logins."""
        env = dict.fromkeys(self._cargo_tokens, STAND_IN_TOKEN)
        if env:
            env["CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS"] = "cargo:token"
        if self.adds_login_over_tls:
            env |= dict.fromkeys(_CERTIFICATE_VARIABLES, str(home / CERTIFICATES_FILE))
        return env


def _place_of(name: str) -> Path:
    others = (os.path.expanduser(os.path.expandvars(each)) for each in _FILES[name])
    found = (each for each in others if os.path.isabs(each) and os.path.isfile(each))
    return Path(next(found, Path.home() / name))


def _public_lines(settings: str) -> str:
    return "".join(f"{line}\n" for line in settings.splitlines() if _is_public(line))


def _is_public(line: str) -> bool:
    if line.lstrip().startswith(("#", ";")):
        return False
    # A line of TOML can set several keys. An npm scope may have any name.
    keys = (part.split()[-1] for part in line.split("=")[:-1] if part.strip())
    return not any(
        _PROXY_KEY.fullmatch(key) or (_PRIVATE_KEY.search(key) and not key.endswith(":registry"))
        for key in keys
    )


def _proxies_in(settings: str) -> Iterator[tuple[str, str]]:
    for line in settings.splitlines():
        key, _, value = line.partition("=")
        url = value.strip(" \t\"'")
        if (match := _PROXY_KEY.fullmatch(key.strip())) and url not in ("", "null", "false"):
            for scheme in [match[1].lower()] if match[1] else ["http", "https"]:
                yield scheme, url


def _proxy_variables(proxies: Mapping[str, str]) -> dict[str, str]:
    env = {}
    for scheme in proxies.keys() & {"http", "https", "all", "no"}:
        prefix, separator, rest = proxies[scheme].rpartition("://")
        value = prefix + separator + rest.rpartition("@")[2]
        env[f"{scheme}_proxy"] = env[f"{scheme.upper()}_PROXY"] = value
    return env
