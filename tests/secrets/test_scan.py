"""Credentials that are known by their format, and the search through content in pieces."""

import base64
import json
import random

import pytest

from gitteam.secrets import Secrets
from gitteam.secrets.formats import LONGEST_MATCH
from gitteam.secrets.scan import scan

HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
FOOTER = HEADER.replace("BEGIN", "END")
LINES = base64.encodebytes(random.Random(1).randbytes(171)).decode().split()
KEY = "\n".join([HEADER, *LINES, FOOTER])
AWS = "AKIA" + "Q7" * 8


def kinds(text):
    return set(scan(Secrets(), [text.encode()]).values())


@pytest.mark.parametrize(
    "text",
    [
        KEY,
        KEY.replace("\n", "\r\n    # "),
        KEY.replace("\n", " "),
        KEY.replace("\n", '\\n" +\n  "'),
        KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B2C\n\n", 1),
        KEY.removesuffix(FOOTER),
        json.dumps({"key": KEY}),
    ],
    ids=range(7),
)
def test_a_whole_key_is_found_and_redacted_however_it_is_quoted(text):
    assert kinds(text) == {"a private key"}
    assert not any(line in Secrets().redact(text) for line in LINES)


@pytest.mark.parametrize(
    "after",
    [
        "",
        f'"\nFOOTER = "{FOOTER}"\nSAMPLE = "{LINES[0]}"',
        f"\n...\n{FOOTER}",
        '"\nSUM = "' + "9f86d081" * 8,
        '"\nfunc TestRejectsPkcs8HeaderWithoutAnyBodyUnderIt() {}\n' + "/" * 70,
    ],
    ids=range(5),
)
def test_a_header_with_no_key_under_it_is_no_secret(after):
    assert kinds(f'HEADER = "{HEADER}{after}') == set()


def test_the_result_does_not_depend_on_where_the_content_is_cut():
    secrets = Secrets((("open-sesame", "$PASS"),))
    middle = f"open-sesame {AWS} x{AWS[:-1]}1 {AWS[:-1]}22 {KEY}"
    expected = scan(secrets, [middle.encode()])
    assert set(expected) == {"open-sesame", AWS, *LINES}

    for shift in range(0, len(middle), 3):
        for padding in (2 * LONGEST_MATCH, 3 * LONGEST_MATCH):
            data = f"{' ' * (padding - shift)}{middle}{' ' * 2 * LONGEST_MATCH}".encode()
            pieces = [data[: 3 * LONGEST_MATCH], data[3 * LONGEST_MATCH :]]
            assert scan(secrets, pieces) == expected
