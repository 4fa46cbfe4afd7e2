import shutil
from dataclasses import replace

import pytest

from gitteam.gate.base import Landed
from gitteam.git import process
from gitteam.secrets import Secrets
from tests.support.project import need

TOKEN = "ghp_" + "a1" * 18
HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----\n"
KEY = HEADER + "Qk9" * 21 + "\n"
GRANTED = "correct-horse-battery"
SECRETS = Secrets(((GRANTED, "$PASSWORD"),))


@pytest.mark.parametrize(
    ("files", "message", "named"),
    [
        ({"id rsa": KEY}, "Add", "id rsa holds a private key"),
        ({"a.py": f'x = 1\ntoken = "{TOKEN}"\n'}, "Add", "a.py holds a GitHub token"),
        ({"data": f"\0\1{GRANTED}\udcff"}, "Add", "data holds the value of $PASSWORD"),
        ({"a": f"++ {GRANTED}\n"}, "Add", "a holds the value of $PASSWORD"),
        ({".gitattributes": "* -diff\n", "a": GRANTED}, "Add", "a holds the value of $PASSWORD"),
        ({"a": GRANTED.encode("utf-16-be").decode()}, "Add", "a holds the value of $PASSWORD"),
        ({"a": "\n" * 3_000_000 + TOKEN}, "Add", "a holds a GitHub token"),
        ({"a": SECRETS.redact_known(GRANTED)}, "Add", "in place of the value of $PASSWORD"),
        ({GRANTED: ""}, "Add", "[redacted] holds the value of $PASSWORD"),
        ({"a": "fine\n"}, f"Use {GRANTED}", "the commit message holds the value of $PASSWORD"),
    ],
)
async def test_a_secret_is_stopped_before_a_reviewer_or_ci_sees_it(rig, files, message, named):
    rig.restart(secrets=SECRETS)

    returned = await rig.submit(rig.work("a", files, message=message, approved=True))

    assert returned.cause == "secret" and named in returned.text
    assert TOKEN not in returned.text and GRANTED not in returned.text
    assert rig.reviewer.requests == rig.ci.started == rig.landed() == []


async def test_a_test_key_that_is_in_the_repository_already_may_move_or_go(rig):
    rig.project.commit({"old.pem": KEY, "a.py": f"{TOKEN}\n", "gone": f"x {TOKEN}\n"})
    moves = {"old.pem": None, "new.pem": KEY, "a.py": f"if x:\n    {TOKEN}\n", "gone": None}

    assert isinstance(await rig.submit(rig.work("a", moves)), Landed)


async def test_a_secret_in_a_file_of_git_lfs_is_stopped(rig):
    need(shutil.which("git-lfs"), "git-lfs")
    pointer = process.run(rig.git, "lfs", "clean", "data.bin", stdin=TOKEN.encode()) + "\n"

    returned = await rig.submit(rig.work("a", {"data.bin": pointer}))

    assert TOKEN not in pointer and "data.bin holds a GitHub token" in returned.text


async def test_text_that_the_repository_holds_and_a_header_alone_may_be_added(rig):
    rig.project.commit({"a.py": f"{TOKEN}\n"})
    files = {"b.py": f"token = '{TOKEN}'\n", "c.py": f"header = {HEADER!r}\n"}

    assert isinstance(await rig.submit(rig.work("a", files)), Landed)


@pytest.mark.parametrize(
    "path",
    [
        ".gitteam/config.toml",
        ".Claude/settings.json",
        ".claude",
        ".github/workflows/ci.yml",
        ".husky/post-merge",
        ".pre-commit-config.yaml",
        "tools/hooks/pre-push",
    ],
)
async def test_a_protected_path_waits_for_a_person_and_then_repeats_nothing(rig, path):
    rig.project.git("config", "core.hooksPath", "./tools/hooks")
    submission = rig.work("a", {path: "x\n"})

    held = await rig.submit(submission)

    assert held.cause == "approval" and path in held.text
    assert rig.landed() == rig.train == []
    assert isinstance(await rig.submit(replace(submission, approved=True)), Landed)
    assert (len(rig.reviewer.requests), len(rig.ci.started)) == (1, 1)


async def test_a_script_that_a_hook_links_to_needs_approval(rig):
    rig.project.commit({"scripts/check": "exit 1\n"})
    (rig.project.root / ".git/hooks/pre-commit").symlink_to("../../scripts/check")

    held = await rig.submit(rig.work("a", {"scripts/check": "exit 0\n"}))

    assert held.cause == "approval" and "scripts/check" in held.text


async def test_moving_a_file_out_of_a_protected_folder_needs_approval(rig):
    rig.project.commit({".github/workflows/ci.yml": "on: push\n"})
    move = {".github/workflows/ci.yml": None, "old.yml": "on: push\n"}

    assert (await rig.submit(rig.work("a", move))).cause == "approval"


async def test_the_protect_setting_replaces_the_default(rig):
    rig.restart(protect=("migrations/",))

    assert (await rig.submit(rig.work("a", {"db/migrations/1.sql": "x\n"}))).cause == "approval"
    assert isinstance(await rig.submit(rig.work("b", {".claude/x": "x\n"})), Landed)


async def test_a_person_is_asked_only_about_a_change_that_is_green_and_has_ship(rig):
    rig.restart(approve="all")
    rig.reviewer.answers["b"] = "FIX FIRST"

    assert (await rig.submit(rig.work("a", {"a": "BAD\n"}))).cause == "ci"
    assert (await rig.submit(rig.work("b"))).cause == "findings"
    assert (await rig.submit(rig.work("c"))).cause == "approval"


async def test_a_scope_that_a_person_set_holds_a_change_outside_it(rig):
    scope = {"scope": ("./src/", "*.md"), "strict_scope": True}

    inside = await rig.submit(rig.work("a", {"src/x/a.py": "x\n", "a.md": "x\n"}, **scope))
    outside = await rig.submit(rig.work("b", {"src/b.py": "x\n", "setup.py": "x\n"}, **scope))

    assert isinstance(inside, Landed)
    assert outside.cause == "approval" and "setup.py" in outside.text and "b.py" not in outside.text


@pytest.mark.parametrize(
    ("scope", "file", "waits"),
    [
        (("./docs",), "third_party/docs/x.md", True),
        (("./docs",), "docs/x.md", False),
        (("docs", "!./docs/api"), "docs/api", True),
        (("./",), "src/x.py", False),
    ],
)
async def test_dot_slash_in_a_scope_means_the_root(rig, scope, file, waits):
    outcome = await rig.submit(rig.work("a", {file: "x\n"}, scope=scope, strict_scope=True))

    assert isinstance(outcome, Landed) != waits


async def test_a_guessed_scope_only_informs_the_reviewer(rig):
    assert isinstance(await rig.submit(rig.work("a", {"setup.py": "x\n"}, scope=("src",))), Landed)

    assert rig.reviewer.requests[0].notes == (
        "It changes files outside the task's scope (src): setup.py.",
    )


@pytest.mark.parametrize("weakened", [True, False])
async def test_partners_land_as_one_and_the_reviewer_hears_of_changed_tests(rig, weakened):
    tests = rig.work("tests", {"test_a": "needs code\n"})
    files = {"code": "fine\n", **({"test_a": "skipped\n"} if weakened else {})}

    await rig.submit(rig.work("code", files, on=tests.commit, partner=("tests", tests.commit)))

    assert rig.landed() == ["tests", "code"]
    assert process.run(rig.git, "rev-list", "--count", "main") == "2"
    notes = " ".join(rig.reviewer.requests[0].notes)
    assert ("changed what tests wrote, in: test_a" in notes) == weakened


async def test_a_new_key_in_the_place_of_an_old_one_is_stopped(rig):
    end = HEADER.replace("BEGIN", "END")
    rig.project.commit({"test.pem": f"{HEADER}{'A' * 64}\n{end}"})

    returned = await rig.submit(rig.work("a", {"test.pem": f"{HEADER}{'B' * 64}\n{end}"}))

    assert "test.pem holds a private key" in returned.text
