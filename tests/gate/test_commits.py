"""What a landed commit says, and whose it is."""

import shutil
import subprocess

import pytest

from gitteam.errors import GitteamError
from gitteam.gate import candidate
from gitteam.gate.base import Failed, Submission
from gitteam.gate.candidate import check_can_commit
from gitteam.gate.message import commit_message, sanitize
from tests.support.project import need


def message(text, **fields):
    return commit_message(Submission(task_id="a", commit="", message=text, title="Title", **fields))


@pytest.mark.parametrize(
    "forged",
    [
        "Gitteam-Task: other",
        "  gitteam-task : other",
        "Signed-off-by: Someone <someone@example.invalid>\r\nCo-authored-by: X <x@example.invalid>",
        "skip-checks: true",
        "---",
        "# ------------------------ >8 ------------------------",
    ],
)
def test_a_model_cannot_forge_or_hide_trailers(forged):
    assert message(f"Add a\n\n{forged}\n") == "Add a\n\nGitteam-Task: a\n"


@pytest.mark.parametrize(
    ("text", "defused"),
    [
        ("Fixes #12", "Fixes (#12)"),
        ("closes: owner/repo#3, resolved\nGH-4", "closes: (owner/repo#3), resolved\n(GH-4)"),
        ("Fix https://example.invalid/o/r/issues/5", "Fix (https://example.invalid/o/r/issues/5)"),
        ("Closing issue #6", "Closing issue (#6)"),
        ("Tidy [skip ci]", "Tidy (skip ci)"),
        ("Add\0 \x1b]0;title\x07", r"Add\x00 \x1b]0;title\x07"),
        (
            "fix(cli): keep the prefix #1\n\nNote: naïve",
            "fix(cli): keep the prefix #1\n\nNote: naïve",
        ),
    ],
)
def test_a_models_words_close_no_issue_and_stay_text(text, defused):
    assert sanitize(text) == defused == sanitize(defused)


def test_only_the_task_closes_an_issue():
    assert message("", closes=(7,)) == "Title\n\nCloses #7\n\nGitteam-Task: a\n"


@pytest.mark.parametrize("closes", [(), (7,)])
def test_a_persons_message_keeps_its_references_and_its_trailers_stay_trailers(closes):
    text = "Add a\n\nFixes #1\n\nSigned-off-by: Me <me@example.invalid>\nGitteam-Task: other"

    assert message(text, verbatim=True, closes=closes) == (
        "Add a\n\nFixes #1\n\n"
        + "Closes #7\n\n" * len(closes)
        + "Signed-off-by: Me <me@example.invalid>\nGitteam-Task: a\n"
    )


def sign_with(project, program):
    signer = project.root.parent / "signer"
    signer.write_text(f"#!/bin/sh\n{program}\n")
    signer.chmod(0o755)
    project.git("config", "commit.gpgSign", "yes")
    project.git("config", "gpg.program", str(signer))


async def test_a_landed_commit_is_signed_if_the_user_signs(rig, project, tmp_path):
    need(shutil.which("ssh-keygen"), "ssh-keygen")
    key, signers = tmp_path / "key", tmp_path / "signers"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text("test@example.invalid " + key.with_suffix(".pub").read_text())
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "gpg.format", "ssh")
    project.git("config", "user.signingKey", str(key))
    project.git("config", "gpg.ssh.allowedSignersFile", str(signers))

    check_can_commit(project.repo)
    await rig.submit(rig.work("a"))

    assert project.git("log", "-1", "--format=%G? %s") == "G Do a"


@pytest.mark.parametrize("program", ["exit 1", "exec sleep 5"])
async def test_a_signer_that_fails_or_hangs_is_named_and_nothing_lands(rig, monkeypatch, program):
    monkeypatch.setattr(candidate, "SIGNING_SECONDS", 0.3)
    sign_with(rig.project, program)

    with pytest.raises(GitteamError, match="signing did not work"):
        check_can_commit(rig.project.repo)
    failed = await rig.submit(rig.work("a"))

    assert isinstance(failed, Failed) and "commit.gpgSign" in failed.text
    assert rig.landed() == []


def test_a_missing_identity_is_named_with_its_fix(project, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")

    with pytest.raises(GitteamError, match=r"git config --global user\.name"):
        check_can_commit(project.repo)
