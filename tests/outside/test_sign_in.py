"""A sign-in that an agent refreshes reaches the user's own file, and the user's reaches it."""

import json
import subprocess
import sys
from contextlib import AsyncExitStack

import pytest

from gitteam.agent.outside.programs import Program
from gitteam.agent.outside.sign_in import signed_in
from gitteam.agent.outside.sign_in_keeper import SignInCopy
from gitteam.events import EventLog
from gitteam.secrets import Secrets
from tests.support.team import until

NAME = ".claude/.credentials.json"
PROGRAM = Program(name="test", sign_in_files=(NAME,))


def sign_in(token):
    return json.dumps({"oauth": {"refreshToken": token, "plan": "max"}})


def save(path, text):
    path.parent.mkdir(exist_ok=True)
    path.with_name("new").write_text(text)
    path.with_name("new").replace(path)


OLD, MINE, THEIRS, SIGNED_OUT = map(sign_in, ("old", "agent's", "user's", ""))


@pytest.mark.parametrize(
    ("agent_saves", "user_saves", "user_has", "agent_has"),
    [
        (MINE, OLD, MINE, MINE),
        (OLD, THEIRS, THEIRS, THEIRS),
        (MINE, THEIRS, THEIRS, THEIRS),
        (SIGNED_OUT, THEIRS, THEIRS, THEIRS),
        (MINE, SIGNED_OUT, MINE, MINE),
        (OLD, SIGNED_OUT, SIGNED_OUT, SIGNED_OUT),
        (SIGNED_OUT, OLD, OLD, SIGNED_OUT),
        (MINE[:20], OLD, OLD, MINE[:20]),
        ("", OLD, OLD, ""),
    ],
)
def test_the_side_that_is_signed_in_wins(
    home, tmp_path, agent_saves, user_saves, user_has, agent_has
):
    save(home / NAME, OLD)
    copy = SignInCopy(tmp_path, NAME, home / NAME)
    copy.sync()
    save(tmp_path / NAME, agent_saves)
    save(home / NAME, user_saves)
    copy.sync()
    assert ((home / NAME).read_text(), (tmp_path / NAME).read_text()) == (user_has, agent_has)
    copy.sync(repair=True)
    assert (home / NAME).read_text() == (tmp_path / NAME).read_text() == user_has


def test_a_user_who_signs_out_stays_signed_out_and_no_link_is_followed(home, tmp_path):
    save(home / NAME, OLD)
    save(home / "other.json", MINE)
    copy = SignInCopy(tmp_path, NAME, home / NAME)
    copy.sync()
    (tmp_path / NAME).unlink()
    (tmp_path / NAME).symlink_to(home / "other.json")
    copy.sync()
    assert (home / NAME).read_text() == OLD and (home / "other.json").read_text() == MINE
    copy.sync(repair=True)
    (home / NAME).unlink()
    copy.sync()
    assert not (home / NAME).exists() and not (tmp_path / NAME).exists()


async def test_teammates_and_the_user_see_each_others_refresh(tmp_path_factory, monkeypatch):
    config, dotfiles, *homes = (tmp_path_factory.mktemp("folder") for _ in range(5))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(config))
    original = dotfiles / "sign-in.json"
    save(original, OLD)
    (config / ".credentials.json").symlink_to(original)
    files = [original, *(home / NAME for home in homes)]
    async with AsyncExitStack() as running:
        for home in homes:
            await running.enter_async_context(signed_in(PROGRAM, home, Secrets(), EventLog()))
        for number, file in enumerate(files):
            new = sign_in(f"token-{number}")
            save(file, new)
            await until(lambda new=new: all(each.read_text() == new for each in files), 10)
        save(files[1], MINE)
    assert (config / ".credentials.json").is_symlink() and original.read_text() == MINE
    assert original.stat().st_mode & 0o777 == 0o600


KILLED = """
import asyncio, os, signal, sys
from pathlib import Path
from gitteam.agent.outside.programs import Program
from gitteam.agent.outside.sign_in import signed_in
from gitteam.events import EventLog
from gitteam.secrets import Secrets

async def main(home, name, text):
    program = Program(name="test", sign_in_files=(name,))
    async with signed_in(program, Path(home), Secrets(), EventLog()):
        Path(home, name).write_text(text)
        os.killpg(0, signal.SIGKILL)

asyncio.run(main(*sys.argv[1:]))
"""


async def test_a_refresh_just_before_gitteam_is_killed_is_saved(home, tmp_path):
    save(home / NAME, OLD)
    argv = [sys.executable, "-c", KILLED, tmp_path, NAME, MINE]
    assert subprocess.run(argv, start_new_session=True).returncode == -9
    await until(lambda: (home / NAME).read_text() == MINE, 10)


async def test_a_refresh_that_a_power_cut_left_in_the_copy_is_saved_next_time(home, tmp_path):
    save(home / NAME, OLD)
    SignInCopy(tmp_path, NAME, home / NAME).sync()
    save(tmp_path / NAME, MINE)
    async with signed_in(PROGRAM, tmp_path, Secrets(), EventLog()):
        assert (home / NAME).read_text() == MINE
