"""Collects the secrets in the variables and files that the config grants to the sandbox."""

import base64
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from gitteam.config import Config
from gitteam.secrets.formats import find_by_format
from gitteam.secrets.settings import read_settings
from gitteam.secrets.values import kind_of_name, random_tokens, secret_parts, url_passwords

Known = tuple[str, str]
"""A secret value and where it came from."""

_LARGEST_FILE = 1 << 20
_LARGEST_BINARY_KEY = 64 << 10
_LARGEST_RAW_KEY = 256
_SMALLEST_RAW_KEY = 16
_MOST_FILES_LISTED = 20_000
_MOST_FILES_IN_A_SMALL_FOLDER = 200
_MOST_UNNAMED_SECRETS = 100

_CREDENTIAL_FILE = re.compile(
    r"(^|\.)env(\.|$)|^id_\w+$|(netrc|npmrc|pypirc|pgpass)$|\.(pem|key|p8|p12|pfx|jks|keystore)$"
    r"|(secret|credential|password)s?(\.(json|ya?ml|toml|ini|txt))?$"
)
_PUBLIC_FILE = re.compile(
    r"\.(pub|cer|md|rst|html|css|svg|png|jpe?g|gif|ico|webp|woff2?|ttf|pyc|map|lock|sum)$"
    r"|-lock\.(json|yaml)$|^(readme|license)(\.txt)?$",
    re.IGNORECASE,
)
_PUBLIC_BLOCK = re.compile(r"-----BEGIN [A-Z ]{0,20}(CERTIFICATE|PUBLIC KEY)[A-Z ]{0,20}-----[^-]*")
_SETTING_OR_SECTION = re.compile(
    r"^[ \t]*+(?:export[ \t]++)?(?:[A-Z][A-Z0-9_]{2,}+|[A-Za-z][A-Za-z_.-]{2,}+)[ \t]*+"
    r"(?:=(?!=*$)|: |:$)|^[ \t]*+(?:\[[\w .-]++\]$|[{\[]\s*+[\"{]|<\?xml)",
    re.MULTILINE,
)


def in_variable(name: str) -> Iterator[Known]:
    value = os.environ.get(name, "")
    parts = (*secret_parts(kind_of_name(name), value), *(m.text for m in find_by_format(value)))
    for part in parts:
        yield from ((form, f"${name}") for form in _written_forms(part))


def in_grants(config: Config, root: Path) -> Iterator[Known]:
    for name in (*config.env, *config.setup_env):
        yield from in_variable(name)
    readable = (root / os.path.expanduser(name) for name in (*config.read, *config.setup_read))
    for granted in (*sorted(config.paths_to_copy(root)), *readable):
        for path in _files_to_search(granted):
            with suppress(OSError):  # What gitteam cannot read, a teammate cannot read either.
                if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                    shown = path.relative_to(root if root in path.parents else granted.parent)
                    yield from in_file(shown, path.read_bytes())


def in_file(path: PurePath, data: bytes) -> Iterator[Known]:
    if _PUBLIC_FILE.search(path.name):
        return
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    # A Latin-1 letter in a comment does not make a file binary.
    if len(re.findall("[\0-\x08\x0e-\x1f\ufffd]", text)) > len(text) // 10:
        yield from ((form, str(path)) for form in _binary_forms(data))
        return
    for part, origin in _in_text(path, _PUBLIC_BLOCK.sub("", text)):
        yield from ((form, origin) for form in _written_forms(part))


def _in_text(path: PurePath, text: str) -> Iterator[Known]:
    settings = dict.fromkeys(read_settings(path, text))
    kinds = {name: kind_of_name(name) for name, _ in settings}
    public_values = " ".join(value for name, value in settings if kinds[name] == "public")
    public = set(random_tokens(public_values))
    unnamed = {}
    for name, value in settings:
        for part in secret_parts(kinds[name], value):
            if kinds[name] == "other":
                unnamed[part] = f"{name} in {path}"
            else:
                yield part, f"{name} in {path}"
    for token in random_tokens(text):
        if token not in public:
            unnamed.setdefault(token, str(path))
    # A file with more generated values than this holds data, such as ids, and not credentials.
    if len(unnamed) <= _MOST_UNNAMED_SECRETS or _CREDENTIAL_FILE.search(path.name):
        yield from unnamed.items()
    parts = (*url_passwords(text), *(m.text for m in find_by_format(text)), *_bare(path, text))
    yield from ((part, str(path)) for part in parts)


def _bare(path: PurePath, text: str) -> Iterator[str]:
    """Yield the secrets of a file that holds only values. Its path serves as their name."""
    lines = [line for line in text.strip().split("\n") if not line.startswith("# ")]
    if len(lines) > _MOST_UNNAMED_SECRETS or _SETTING_OR_SECTION.search(text):
        return
    for name in (path.stem, path.suffix, path.parent.name):
        for line in lines:
            yield from secret_parts(kind_of_name(name), line)


def _written_forms(value: str) -> tuple[str, ...]:
    """Return the value as it is, and as it is written between double or single quotes."""
    return value, json.dumps(value)[1:-1], value.replace("'", "''")


def _binary_forms(data: bytes) -> Iterator[str]:
    """Yield a binary key as it is, as a command's output shows it, and as hex and base64."""
    if _SMALLEST_RAW_KEY <= len(data) <= _LARGEST_BINARY_KEY and len(set(data)) > 8:
        yield from (data.decode(errors="surrogateescape"), data.decode(errors="replace"))
        if len(data) <= _LARGEST_RAW_KEY:
            yield from (data.hex(), base64.b64encode(data).decode())
            yield base64.encodebytes(data).decode().strip()


def _files_to_search(granted: Path) -> list[Path]:
    """In a large folder, such as one of dependencies, search only files named like credentials."""
    if not os.path.isdir(granted):
        return [granted]
    files = list(islice(_files_under(granted), _MOST_FILES_LISTED))
    if len(files) <= _MOST_FILES_IN_A_SMALL_FOLDER:
        return files
    return [path for path in files if _CREDENTIAL_FILE.search(path.name)]


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {".git", "node_modules"})
        yield from (Path(parent, name) for name in sorted(names))
