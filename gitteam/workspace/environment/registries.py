"""Reads the user's proxy, certificate and registry settings, and removes their credentials."""

import os
import re
from pathlib import Path

from gitteam.secrets import Secrets

_PROXIES = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)
_VARIABLES = re.compile(
    r"(SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO"
    r"|PIP_(CERT|(EXTRA_)?INDEX_URL|NO_INDEX|TRUSTED_HOST|FIND_LINKS|DEFAULT_TIMEOUT)"
    r"|UV_((DEFAULT_)?INDEX|(EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|NATIVE_TLS|SYSTEM_CERTS)"
    r"|NPM_CONFIG_(REGISTRY|CAFILE)|COREPACK_NPM_REGISTRY|YARN_NPM_REGISTRY_SERVER"
    r"|GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|FLAGS|TOOLCHAIN)"
    r"|CARGO_(HTTP_CAINFO|REGISTRIES_\w+_INDEX))",
    re.IGNORECASE,
)
_FILES = (
    *(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"),
    *(".npmrc", ".cargo/config.toml", ".config/go/env"),
)
# pnpm would put its store in the project, because the home is on a different mount.
_PNPM_STORE = {".config/pnpm/rc": "store-dir=~/.local/share/pnpm/store\n"}
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
# These lines hold credentials, or name folders of the user's that a sandbox cannot write to.
_DROPPED = re.compile(
    r"[^=\n]*(auth|token|passw|secret|credential|key|user|client-cert|cache|prefix|[-_]dir|gopath)"
    r"[^=\n]*=.*|\s*[#;].*",
    re.IGNORECASE,
)
_PATH_SETTING = re.compile(r"""(?:cert|cafile|cainfo|find-links)\s*=\s*["'\[]*(/[^"'\n]+)""")


class Registries:
    def __init__(self) -> None:
        self.env = _matching_variables(_VARIABLES)
        self.proxies = _matching_variables(_PROXIES)
        found = [name for name in _FILES if os.path.isfile(Path.home() / name)]
        files = {name: _without_credentials(Path.home() / name) for name in found}
        self.home_files = {name: text.encode() for name, text in (files | _PNPM_STORE).items()}
        named = [*self.env.values(), *_PATH_SETTING.findall("".join(files.values()))]
        self.paths = [Path(each) for each in named if os.path.isabs(each) and os.path.exists(each)]
        """These are the certificates and local package folders that the settings name."""


def _matching_variables(pattern: re.Pattern[str]) -> dict[str, str]:
    names = filter(pattern.fullmatch, os.environ)
    return {name: _USER_IN_URL.sub("", os.environ[name]) for name in names}


def _without_credentials(path: Path) -> str:
    lines = _USER_IN_URL.sub("", path.read_text("utf-8-sig", "replace")).splitlines()
    return Secrets().redact("".join(f"{line}\n" for line in lines if not _DROPPED.fullmatch(line)))
