"""The user's keys to model vendors are secrets in every common encoding."""

import base64
import hashlib
import json
import pickle
import random
import textwrap

import pytest

from gitteam.config import Config
from gitteam.secrets import Secrets
from gitteam.secrets.scan import scan
from gitteam.secrets.vendors import KEY_VARIABLES
from tests.support.project import Project

KEY = "Zq3~x9Lk?2Vb7Tn>1Rw8Hs5Jd0Pf4Gc6"
ENCODINGS = {
    "base64": lambda data: base64.b64encode(data).decode(),
    "url-safe": lambda data: base64.urlsafe_b64encode(data).decode(),
    "hex": lambda data: data.hex(),
    "od": lambda data: data.hex(" ").upper(),
}
LAYOUTS = {
    "one line": "".join,
    "wrapped": "\r\n  ".join,
    "JSON": lambda lines: json.dumps("\n".join(lines)),
    "Read": lambda lines: "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1)),
}


def secrets_of(project, **settings):
    return Secrets.from_config(Config(**settings), project.root)


def test_every_vendors_variable_and_sign_in_file_is_known(project, home, monkeypatch, tmp_path):
    keys = [hashlib.sha256(name.encode()).hexdigest() for name in KEY_VARIABLES]
    for name, key in zip(KEY_VARIABLES, keys, strict=True):
        monkeypatch.setenv(name, key)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    claude = {"accessToken": "claude-access-1", "scopes": ["user:inference"]}
    (tmp_path / ".credentials.json").write_text(json.dumps({"claudeAiOauth": claude}))
    Project(home).write(
        {
            ".codex/auth.json": '{"tokens": {"refresh_token": "codex-refresh-1"}}',
            ".gemini/oauth_creds.json": '{"id_token": "gemini-id-1", "token_type": "Bearer"}',
            ".local/share/opencode/auth.json": '{"x": {"t": "oauth", "access": "open-access-1"}}',
        }
    )
    keys += ["claude-access-1", "codex-refresh-1", "gemini-id-1", "open-access-1"]
    secrets = secrets_of(project)

    assert set(secrets.redact_known(" ".join(keys)).split()) == {"[redacted]"}
    assert all(scan(secrets, [key.encode()]) for key in keys)
    assert secrets.redact_known("user:inference Bearer oauth") == "user:inference Bearer oauth"
    assert keys[0].encode() not in pickle.dumps(secrets.without_api_keys())


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_key_is_found_at_any_alignment_and_line_length(project, monkeypatch, encode):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    secrets, chance = secrets_of(project), random.Random(1)
    for before in range(6):
        for layout in LAYOUTS.values():
            around = chance.randbytes(before), chance.randbytes(chance.randrange(5))
            lines = textwrap.wrap(encode(KEY.encode().join(around)), chance.randrange(8, 77))
            text = layout(lines)
            left = secrets.redact_known(text)
            assert "[redacted]" in left and len(left) < 55, text
            pieces = [text[at : at + 7].encode() for at in range(0, len(text), 7)]
            assert "the value of $OPENAI_API_KEY, encoded" in scan(secrets, pieces).values()
    other = encode(KEY[::-1].encode())
    assert secrets.redact_known(other) == other and not scan(secrets, [other.encode()])


def test_a_refreshed_token_is_known_at_once_and_the_old_one_stays_known(project, tmp_path):
    secrets, sign_in = secrets_of(project), tmp_path / "auth.json"
    sign_in.write_text('{"refresh_token": "first-token"}')
    secrets.keys.watch(sign_in)
    sign_in.write_text('{"refresh_token": "second-token"}')
    assert secrets.redact_known("first-token second-token") == "[redacted] [redacted]"


def test_a_key_has_no_mask_that_a_model_could_write_to_get_it(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    granted = secrets_of(project, env=("ANTHROPIC_API_KEY",))
    mask = granted.redact_known(KEY)
    assert granted.restore(mask) == KEY
    assert secrets_of(project).restore(mask) == mask


def test_a_made_up_key_that_the_project_holds_is_no_secret(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-needed")
    project.commit({"client.py": 'key = "not-needed"\n'})
    assert secrets_of(project).redact_known("not-needed") == "not-needed"
