"""Decides which parts of a setting are secret, from its name and from how its value looks."""

import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import unquote

from gitteam.secrets.settings import assignments

NameKind = Literal["password", "secret", "maybe", "public", "other"]

_SHORTEST_SECRET = 8
_SHORTEST_PASSWORD = 6
_LONGEST_WORD = 14

# These patterns read a name as lower-case words with one space between them.
_PASSWORD_NAME = re.compile(r"passw|passphrase|passcode|((?<!by)pass|pwd|\bpw|\bpin)\b")
_SECRET_NAME = re.compile(
    r"secret|(token|key)\b|credential|\b(salt|pepper|mnemonic|authorization|creds)\b|api ?keys"
)
_MAYBE_NAME = re.compile(r"\b(keys|tokens|auth|private|dsn|cookie|seed)\b")
# A name that ends in one of these says something about a secret, as in `TOKEN_TTL`.
_SETTING_NAME = re.compile(
    r"\b(backends?|url|uri|endpoint|host|port|domain|region|file|path|dir|folder|name|user"
    r"|username|email|type|kind|method|mode|provider|store|engine|class|driver|algorithm|alg"
    r"|header|field|prefix|scopes?|issuer|audience|ttl|timeout|expiry|expires|expiration"
    r"|lifetime|age|seconds|minutes|days|ms|length|size|limit|policy|enabled|required"
    r"|hashers?|validators?|label|subject|template|format|page|route|view|strategy|source"
    r"|location|scheme|table|column|bucket|queue|interval|rounds|count|message|hint|pattern)$"
    r"|\b(cache|sort|partition|primary|foreign|routing|row|object|project|lookup|group) key$"
)
_PUBLIC_NAME = re.compile(
    r"\b(id|sha\d*|sha \d+|commit|revision|version|digest|checksum|integrity|image)$"
    r"|\b(public|publishable) key$"
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{5}|[jqxz][^aeiouy]{3}|^[^aeiouy]{4}|[jqxz].*[jq]", re.I)
_VOWEL = re.compile(r"[aeiouy]")
_TOKEN = re.compile(r"[A-Za-z0-9+/_-]{16,}=*")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_HEX = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f-]{24,}")
_MIXED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[!#$%&*^])[^\s/=(){}]{10,}")
_URL = re.compile(r"[\w+:.-]+://")
_URL_PASSWORD = re.compile(
    r"""://[^\s/:]{0,100}:(?!\d+/)([^\s"']{1,200})@|^\w+:(\S{1,200})@tcp\("""
)
_REFERENCE = re.compile(r"\$[A-Z_][A-Z0-9_]*|\$\{.*\}|\$\(.*\)|\{\{.*\}\}|<.*>|-----.*-----")
_PATH = re.compile(r"(/|\./|\.\./|~/)[\w./-]+|[\w./-]+\.(json|pem|key|p12|txt|ya?ml)")


def kind_of_name(name: str) -> NameKind:
    words = " ".join(_PIECE.findall(name)).lower()
    if _PUBLIC_NAME.search(words) and not words.endswith("secret id"):
        return "public"
    if _SETTING_NAME.search(words):
        return "other"
    if _PASSWORD_NAME.search(words):
        return "password"
    if _SECRET_NAME.search(words):
        return "secret"
    return "maybe" if _MAYBE_NAME.search(words) else "other"


def secret_parts(kind: NameKind, value: str) -> Iterator[str]:
    """Yield the secrets in a value whose name is of this kind. Most settings have none."""
    value = value.strip()
    yield from url_passwords(value)
    if kind == "public":
        return
    yield from random_tokens(value)
    # A connection string, a URL's query or a JSON text holds settings of its own.
    for name, inner in assignments(re.sub("[;&?]", "\n", value)):
        if _is_secret(kind_of_name(name), inner):
            yield inner
    if _is_secret(kind, value):
        yield value
        if not value.startswith("{"):
            # Tools number or indent lines, so each line has to be known by itself.
            lines = map(str.strip, value.split("\n"))
            yield from (line for line in lines if _is_secret(kind, line))


def url_passwords(text: str) -> Iterator[str]:
    for found in _URL_PASSWORD.finditer(text):
        password = found[1] or found[2]
        if _is_secret("password", unquote(password)):
            yield from (password, unquote(password))


def random_tokens(text: str) -> Iterator[str]:
    """Yield the parts of `text` that a program generated, whatever they are called."""
    for token in _TOKEN.findall(text):
        if _looks_random(token):
            yield token
            # In a URL, the key is one segment of the path.
            yield from filter(_looks_random, _TOKEN.findall(token.replace("/", " ")))


def _is_secret(kind: NameKind, value: str) -> bool:
    if len(value) < (_SHORTEST_PASSWORD if kind == "password" else _SHORTEST_SECRET):
        return False
    if _is_word(value) or _URL.match(value) or _REFERENCE.fullmatch(value):
        return False
    if _PATH.fullmatch(value) and not _looks_random(value):
        return False
    if kind == "password" and value.isdigit():
        return len(value) >= _SHORTEST_SECRET
    if kind in ("password", "secret"):
        return True
    if kind == "maybe":
        return not all(map(_is_word_or_number, re.split(r"[\s_.,:/-]+", value)))
    return kind == "other" and bool(_MIXED.fullmatch(value))


def _is_word(text: str) -> bool:
    is_letters = len(text) <= _LONGEST_WORD and bool(_WORD.fullmatch(text))
    return is_letters and not _UNPRONOUNCEABLE.search(text)


def _is_word_or_number(text: str) -> bool:
    """Also accept a name in camel case, or a word with a short number, such as `oauth2`."""
    return "".join(_PIECE.findall(text)) == text and not _looks_random(text)


def _looks_random(text: str) -> bool:
    return bool(_HEX.fullmatch(text)) or not all(map(_is_made_of_words, _LONG_RUN.findall(text)))


def _is_made_of_words(run: str) -> bool:
    """Generated text switches between digits, capitals and small letters every few characters."""
    pieces = _PIECE.findall(run)
    if len(pieces) == 1:
        return run.isdigit() or len(_UNPRONOUNCEABLE.findall(run[:100])) < 2
    if sum(map(str.isdigit, pieces)) >= 3:
        return False
    plain = (each for each in pieces if len(each) > 2 and (each.isdigit() or _VOWEL.search(each)))
    return len(run) > 3.5 * len(pieces) or sum(map(len, plain)) >= 0.75 * len(run)
