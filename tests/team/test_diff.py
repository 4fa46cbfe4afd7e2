"""`gitteam diff` shows work in every state, and only reads."""

import asyncio
import os
import subprocess
import threading

import pytest

from gitteam.demo.script import call, ship
from gitteam.secrets import Secrets
from gitteam.secrets.patches import masked_patch
from gitteam.team.state.saved_work import unsaved_worktrees
from gitteam.team.user.work_diff import WorkDiff
from tests.support.project import GITTEAM
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    until,
)

TOKEN = "ghp_" + "a1B2" * 9
EDITS = (
    "echo more >> README.md; rm gone; printf 'caf\\351\\r\\n\\033[2J' > latin; "
    "printf 'a\\0b' > binary; echo 'echo' > tool; chmod +x tool; ln -s {outside} link; "
    "echo log > ignored.log"
)


def piped_diff(project, *args):
    return subprocess.run([*GITTEAM, "diff", *args], cwd=project.root, capture_output=True).stdout


def files_under(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths}


async def test_the_diff_is_the_same_at_work_after_a_stop_and_once_landed(project, model, tmp_path):
    project.commit({"gone": "old\n", ".gitignore": "*.log\n"})
    start, outside = project.git("rev-parse", "HEAD"), tmp_path / "outside"
    outside.write_text("private words\n")
    team, go_on = make_team(project), threading.Event()
    add_task(team, "a")
    edit = call("Bash", command=EDITS.format(outside=outside))
    model.on(coder_of("a"), edit, submit().once(go_on), submit(), submit())
    model.on(reviewer_of("a"), ship())
    assert "no file" in project.gitteam("diff", "a").stderr

    run = asyncio.create_task(team.run())
    await until(lambda: len(requests_of(model, coder_of("a"))) == 2)
    (tree,) = unsaved_worktrees(project.paths).values()
    before = files_under(tree.parent, project.root / ".git/objects")
    at_work = piped_diff(project, "a")
    assert files_under(tree.parent, project.root / ".git/objects") == before
    assert b"private words" not in at_work and b"ignored.log" not in at_work

    run.cancel()
    await asyncio.gather(run, return_exceptions=True)
    go_on.set()
    assert piped_diff(project, "a") == at_work
    await make_team(project).run()
    assert piped_diff(project, "a") == piped_diff(project) == at_work

    project.git("switch", "-q", "--detach", start)
    subprocess.run(["git", "apply", "--index"], cwd=project.root, input=at_work, check=True)
    assert project.git("write-tree") == project.git("rev-parse", "main^{tree}")


async def test_unsaved_work_is_masked_and_runs_nothing(project, model, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "s3cr3t-9f8e7d6c5b4a")
    project.configure(env=["SERVICE_TOKEN"])
    team, never, ran = make_team(project), threading.Event(), tmp_path / "ran"
    add_task(team, "a")
    model.on(coder_of("a"), submit().once(never))
    run = asyncio.create_task(team.run())
    await until(lambda: model.requests)
    (tree,) = unsaved_worktrees(project.paths).values()
    for folder in (tree, tree / "nested"):
        subprocess.run(["git", "init", "-q", folder], check=True)
        config = folder / ".git/config"
        config.write_text(f'[core]\nfsmonitor = touch {ran}\n[filter "x"]\nclean = touch {ran}\n')
    (tree / ".gitattributes").write_text("* filter=x -diff\n")
    (tree / "nested/text").write_text(f"s3cr3t-9f8e7d6c5b4a\n{TOKEN}\nplain\n")
    (tree / "binary").write_bytes(b"\0s3cr3t-9f8e7d6c5b4a")
    (tree / "README.md").unlink()
    os.mkfifo(tree / "README.md")

    notes = []
    patch = "".join(WorkDiff(project.paths, notes.append, exact=True).of_task(team.board.get("a")))

    assert "+[redacted]\n+[redacted]\n+plain\n" in patch and "binary" not in patch
    assert [note.split()[2] for note in notes] == ["README.md,", "the"]
    assert not ran.exists()
    run.cancel()
    await asyncio.gather(run, return_exceptions=True)
    never.set()


async def test_the_last_runs_diff_leaves_out_the_users_commits(project, model):
    team = make_team(project)
    assert "no run that landed" in project.gitteam("diff", expect=1).stderr
    add_easy_task(team, model, "a")
    add_task(team, "b", after=["a"])

    def after_a_commit_of_the_user(_):
        project.commit({"mine.txt": "mine\n"})
        return call("Write", file_path="b.txt", content="b\n") + submit()

    model.on(coder_of("b"), after_a_commit_of_the_user)
    model.on(reviewer_of("b"), ship())
    await team.run()
    await team.run()

    shown = project.gitteam("diff")
    assert "b/a.txt" in shown.stdout and "b/b.txt" in shown.stdout and "mine" not in shown.stdout
    assert "latest run has landed nothing" in shown.stderr


def test_the_diff_of_a_persons_task_has_its_uncommitted_files(project):
    team = make_team(project)
    add_task(team, "a")
    (team.start_task("a", "me") / "new.txt").write_text("by hand\n")
    assert "+by hand" in project.gitteam("diff", "a").stdout


@pytest.mark.parametrize("known", [True, False])
def test_masking_a_key_keeps_the_patchs_lines_and_its_context(known):
    body = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7" + end for end in ("x1", "y2")]
    key = body if known else ["-----BEGIN " + "PRIVATE KEY-----", *body]
    patch = f"diff --git a/k b/k\n@@ -1 +1,4 @@\n {TOKEN}\n" + "".join(f"+{x}\n" for x in key)
    masked = masked_patch(patch, Secrets((("\n".join(body), "a file"),) if known else ()))
    assert masked.endswith("+[redacted]\n+[redacted]\n") and f" {TOKEN}\n" in masked
    assert masked.count("\n") == patch.count("\n")
