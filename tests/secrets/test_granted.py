"""Which values in granted files and variables are secret."""

import base64
import json
import random

import pytest

from gitteam.config import Config
from gitteam.secrets import Secrets
from gitteam.secrets.scan import scan

PHRASE = "tin Lamp 88 rows #q"
KEY = random.Random(1).randbytes(32)
BASE64 = base64.b64encode(KEY).decode()
BODY = base64.encodebytes(random.Random(2).randbytes(171)).decode()
PEM = f"-----BEGIN EC {'PRIVATE'} KEY-----\n{BODY}-----END EC PRIVATE KEY-----\n"


def copied(project, files):
    project.write(files)
    return Secrets.from_config(Config(copy=(next(iter(files)).split("/")[0],)), project.root)


def finds(secrets, content):
    data = content if isinstance(content, bytes) else content.encode()
    return list(scan(secrets, [b"before " + data + b" after"]).values())


SHAPES = [
    (".env", f"SMTP_PASSWORD='{PHRASE}'\n", PHRASE),
    (".env", f'\ufeffexport SMTP_PASS = "{PHRASE}" # mail\r\nA=b\r\n', PHRASE),
    (".env", "DB_PASSWORD=two words, 3 here # note\n", "two words, 3 here"),
    (".env", "DB_PASSWORD=ab#cd;ef&gh\n", "ab#cd;ef&gh"),
    (".env", 'DB_PASSWORD="say \\"hi\\" 4 me"\n', 'say "hi" 4 me'),
    (".env", "DB_PASSWORD='it'\\''s 4 me'\n", "it's 4 me"),
    (".env", "NOTE='open\nDB_PASSWORD=hunter2\nB='x'\n", "hunter2"),
    (".env", 'SIGNING_KEY="first part 1\nsecond part 2"\n', "second part 2"),
    (".env", "DB_PASSWORD=xkqjzhwvbnrt\n", "xkqjzhwvbnrt"),
    (".env", f"WHATEVER={KEY.hex()}\n", KEY.hex()),
    (".env", "DATABASE_URL=postgres://app:p%40ss-w0rd@db:5432/app\n", "p@ss-w0rd"),
    (".env", "DB=Server=db;User=app;Password=blue moon 7;\n", "blue moon 7"),
    (".env", "HOOK=https://hooks.example/T01/B02/a8Xk2Lq9Zp4Rt7Vw1Yc5\n", "a8Xk2Lq9Zp4Rt7Vw1Yc5"),
    (".env", b"# caf\xe9\nAPI_TOKEN=open-sesame\n", "open-sesame"),
    ("signing.secret", f"{BASE64}\n", BASE64),
    ("signing.secret", PHRASE, PHRASE),
    ("signing.secret", "k9=Xf2 aa:pp\n", "k9=Xf2 aa:pp"),
    ("license.key", "correct-horse-battery\n", "correct-horse-battery"),
    (".env", "SHOP_KEY=open-sesame\n", "open-sesame"),
    ("master.key", KEY.hex(), KEY.hex()),
    ("local", "Tr0ub4dor&3xyz\n", "Tr0ub4dor&3xyz"),
    ("secrets/db", "correct-horse-battery\n", "correct-horse-battery"),
    ("certs/deep/server.pem", PEM, BODY.split()[1]),
    ("certs/raw.bin", KEY, KEY),
    ("certs/raw.bin", KEY, BASE64),
    ("store.p12", KEY * 90, KEY * 90),
    ("c.json", json.dumps({"port": 1, "db": {"password": f'{PHRASE}"é'}}), f'{PHRASE}"é'),
    ("c.json", json.dumps({"apiKeys": ["open-sesame-1", "open-sesame-2"]}), "open-sesame-2"),
    ("c.json", json.dumps({"private_key": PEM}), BODY.split()[2]),
    ("c.json", '{ // not quite JSON\n"clientSecret": "blue moon 7",\n}', "blue moon 7"),
    ("c.yml", "db:\n  password: 'it''s 4 me'\n", "it's 4 me"),
    ("c.yml", "token: |\n  first part 1\n  second part 2\n", "second part 2"),
    ("c.yml", "env:\n- name: DB_PASSWORD\n  value: blue moon 7\n", "blue moon 7"),
    ("c.toml", "[db]\npassword = '''\nblue moon 7'''\n", "blue moon 7"),
    ("c.ini", "[db]\npassword: blue moon 7\n", "blue moon 7"),
    ("c.xml", "<db><password>blue moon 7</password></db>", "blue moon 7"),
    ("local.py", f'SECRET_KEY = "{PHRASE}"\n', PHRASE),
    (".npmrc", "//registry.example/:_authToken=open-sesame\n", "open-sesame"),
    (".netrc", "machine example login me password open-sesame\n", "open-sesame"),
    (".pgpass", "db:5432:app:me:open:sesame\n", "open:sesame"),
    ("remotes", "https://me:open-sesame@example\n", "open-sesame"),
]


@pytest.mark.parametrize(("name", "content", "secret"), SHAPES, ids=range(len(SHAPES)))
def test_a_secret_is_known_whatever_the_shape_of_its_file(project, name, content, secret):
    secrets = copied(project, {name: content})

    assert name in finds(secrets, secret)[0]
    if isinstance(secret, str):
        text = (project.root / name).read_text(errors="replace")
        shown = secrets.redact_known(f"{text}\n{secret}")
        assert secret[-6:] not in shown
        assert secrets.restore(shown) == f"{text}\n{secret}"


HARMLESS = {
    "RABBIT_PASSWORD": "rabbitmq",
    "POSTGRES_PASSWORD": "postgresql",
    "AUTH_BACKEND": "database",
    "AUTH_CLASS": "django.contrib.auth.backends.ModelBackend",
    "TOKEN_URL": "https://auth.example/oauth2/token",
    "TOKEN_TTL": "86400000",
    "MAX_TOKENS": "10000000",
    "CACHE_KEY": "user_sessions",
    "KEYBOARD": "us-international",
    "AUTHOR": "Sample Author",
    "SSL_KEY": "/etc/ssl/private/site.key",
    "APP_CREDENTIALS": "keys/service.json",
    "OTHER_PASSWORD": "${DB_PASSWORD}",
    "DATABASE_URL": "postgres://postgres:postgres@localhost:5432/app_development",
    "MODEL": "claude-sonnet-4-5-20250929",
    "BUCKET": "my-app-assets-eu-west-1",
    "GIT_SHA": KEY.hex()[:40],
    "BYPASS": "everything-local",
}


def test_ordinary_words_and_harmless_settings_are_not_secret(project):
    text = "".join(f"{name}={value}\n" for name, value in HARMLESS.items())
    certificate = PEM.replace("EC PRIVATE KEY", "CERTIFICATE")
    files = {"c/.env": f"{text}DB_PASSWORD='{PHRASE}'\n", "c/site.crt": certificate}
    files |= {"c/local.py": 'TOKEN = os.environ["TOKEN"]\n', "c/secret.env": "MODE=local-only\n"}

    secrets = copied(project, files)

    assert {value for value, _ in secrets.known} == {PHRASE}


def test_text_that_the_target_holds_is_not_secret(project):
    project.commit({"compose.yml": "password: dev-password-1\n"})
    project.git("switch", "-c", "mine")
    project.commit({"oops": "real-password-2\n"})
    project.write({".env": "A_PASSWORD=dev-password-1\nB_PASSWORD=real-password-2\n"})

    secrets = Secrets.from_config(Config(copy=(".env",), target="main"), project.root)

    assert finds(secrets, "dev-password-1") == []
    assert finds(secrets, "real-password-2") == ["the value of B_PASSWORD in .env"]


def test_granted_variables_and_readable_files_are_searched(project, home, monkeypatch):
    (home / ".aws").mkdir()
    (home / ".aws/credentials").write_text("[default]\naws_secret_access_key = open-sesame-1\n")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:open-sesame-2@localhost/app")
    monkeypatch.setenv("MODE", "production")

    config = Config(read=("~/.aws",), env=("DATABASE_URL", "MODE"))
    secrets = Secrets.from_config(config, project.root)

    assert finds(secrets, "open-sesame-1 open-sesame-2 production localhost") == [
        "the value of $DATABASE_URL",
        "the value of aws_secret_access_key in .aws/credentials",
    ]


def test_the_ids_in_copied_data_are_not_secret(project):
    numbers = random.Random(3)
    rows = [{"row": numbers.randbytes(16).hex()} for _ in range(200)]

    secrets = copied(project, {"data.json": json.dumps({"rows": rows, "password": PHRASE})})

    assert finds(secrets, rows[0]["row"]) == [] and finds(secrets, PHRASE)


def test_a_mask_that_the_project_holds_as_text_is_not_used(project):
    files = {".env": f"PASSWORD='{PHRASE}'\n"}
    mask = copied(project, files).redact_known(PHRASE)
    project.commit({"notes.md": mask})

    secrets = copied(project, files)

    assert secrets.restore(mask) == mask
    assert secrets.restore(secrets.redact_known(PHRASE)) == PHRASE
