"""A model that writes back what it was shown never puts a mask in place of a secret."""

import pytest

from gitteam.demo.script import call
from gitteam.secrets import Secrets

SECRETS = Secrets((("it's 4 $me", "A in .env"), ("hunter2hunter2", "B in .env")))
TEXT = "A=it's 4 $me\nB=hunter2hunter2\nC=[redacted]\n"


@pytest.fixture
async def shown(bench):
    await bench.open_workspace({"settings": TEXT})
    bench.restart(secrets=SECRETS)
    numbered = await bench.result(call("Read", file_path="settings"))
    assert "hunter2" not in numbered and "$me" not in numbered
    return "".join(line.partition("\t")[2] + "\n" for line in numbered.split("\n"))


async def test_write_and_edit_restore_the_real_text(bench, shown):
    second = shown.split("\n")[1]

    written = await bench.result(call("Write", file_path="settings", content=f"{shown}D=1\n"))
    edit = call("Edit", file_path="settings", old_string=second, new_string=f"export {second}")
    await bench.result(edit)

    assert "Each mask was taken as the secret" in written
    stored = await bench.workspace.read("settings")
    assert stored.decode() == TEXT.replace("B=", "export B=") + "D=1\n"


async def test_bash_refuses_a_mask_but_not_text_that_resembles_one(bench, shown):
    refusal = await bench.refusal(call("Bash", command=f"cat > settings <<'END'\n{shown}END"))
    await bench.result(call("Bash", command="echo '[redacted] [redacted:00000000]' >> settings"))

    assert "hides the value of A in .env" in refusal
    stored = await bench.workspace.read("settings")
    assert stored.decode() == TEXT + "[redacted] [redacted:00000000]\n"
