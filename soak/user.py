"""The person who works in the checkout while gitteam runs."""

from contextlib import suppress

from soak.faults import Kind
from soak.machine import Machine

COMMITTED = {"README.md": "start\n", "diary.md": "start\n", ".gitignore": "*.cache\n"}
EDITS = {
    "README.md": "edited\n",
    "staged.md": "staged\n",
    "untracked.md": "untracked\n",
    "ignored.cache": "ignored\n",
}
STATUS = [" M README.md", "A  staged.md", "?? untracked.md", "!! ignored.cache"]
COMMIT_SUBJECT = "Write the diary"


def start_work(machine: Machine) -> None:
    """Leave a second branch, a stash, and staged, unstaged, untracked and ignored files."""
    machine.git("branch", "side")
    (machine.checkout / "README.md").write_text("stashed\n")
    machine.git("stash", "-q")
    for name, content in EDITS.items():
        (machine.checkout / name).write_text(content)
    machine.git("add", "staged.md")


def act(machine: Machine, kind: Kind) -> bool:
    """Do what the fault says. Return False if git refuses, as it does while the index is locked."""
    try:
        match kind:
            case Kind.USER_COMMIT:
                _commit(machine)
            case Kind.USER_SWITCH_AWAY:
                machine.git("switch", "-q", "side")
            case Kind.USER_SWITCH_BACK:
                machine.git("switch", "-q", "main")
            case Kind.USER_STASH:
                machine.git("stash", "-q")
    except RuntimeError as refusal:
        machine.note("user refused", str(refusal))
        return False
    return True


def _commit(machine: Machine) -> None:
    diary = machine.checkout / "diary.md"
    diary.write_text("written\n")
    try:
        machine.git("commit", "-qm", COMMIT_SUBJECT, "diary.md")
    except RuntimeError:
        diary.write_text(COMMITTED["diary.md"])
        raise
    with suppress(RuntimeError):  # There is no remote, or gitteam pushed first.
        machine.git("push", "-q", "origin", "main")
        machine.note("user pushed")
