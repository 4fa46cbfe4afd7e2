"""The user's proxy, certificate and registry settings, with their credentials taken out."""

import os
import re
from dataclasses import dataclass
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
# Seeing its home on another mount than the project, pnpm would put its store in the project.
_PNPM_STORE = {".config/pnpm/rc": "store-dir=~/.local/share/pnpm/store\n"}
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
# Credentials, and folders of the user's that a sandbox cannot write to.
_LEFT_OUT = re.compile(
    r"[^=\n]*(auth|token|passw|secret|credential|key|user|client-cert|cache|prefix|[-_]dir|gopath)"
    r"[^=\n]*=.*|\s*[#;].*",
    re.IGNORECASE,
)
_PATH_SETTING = re.compile(r"""(?:cert|cafile|cainfo|find-links)\s*=\s*["'\[]*(/[^"'\n]+)""")


@dataclass(frozen=True)
class Registries:
    env: dict[str, str]
    proxies: dict[str, str]
    home_files: dict[str, bytes]
    paths: list[Path]
    """The certificates and local package folders that the settings name."""


def find_registries() -> Registries:
    def variables(names: re.Pattern[str]) -> dict[str, str]:
        chosen = filter(names.fullmatch, os.environ)
        return {name: _USER_IN_URL.sub("", os.environ[name]) for name in chosen}

    env = variables(_VARIABLES)
    found = [name for name in _FILES if os.path.isfile(Path.home() / name)]
    files = {name: _without_credentials(Path.home() / name) for name in found}
    named = [*env.values(), *_PATH_SETTING.findall("".join(files.values()))]
    return Registries(
        env=env,
        proxies=variables(_PROXIES),
        home_files={name: text.encode() for name, text in (files | _PNPM_STORE).items()},
        paths=[Path(each) for each in named if os.path.isabs(each) and os.path.exists(each)],
    )


def _without_credentials(path: Path) -> str:
    lines = _USER_IN_URL.sub("", path.read_text("utf-8-sig", "replace")).splitlines()
    return Secrets().redact("".join(f"{line}\n" for line in lines if not _LEFT_OUT.fullmatch(line)))
