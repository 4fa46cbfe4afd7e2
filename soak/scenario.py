"""The repository and the board with which every trial starts."""

from dataclasses import dataclass

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.git.repo import Repo
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import TeamPaths
from soak import user
from soak.machine import Machine

TASKS = ("a", "b")
# A pass prints every line that it saw, so the checks can tell which tree was tested.
CI = "echo built > build.cache && ! grep -l broken *.txt && echo passed && grep '' *.md *.txt"
MAIL_TO_CODER = "A word from the person."


@dataclass(frozen=True)
class Scenario:
    land: str
    flaw: str
    """Task a first submits this word. The reviewer rejects `sloppy`, and CI `broken`."""
    sandbox: str = "none"

    @property
    def target(self) -> list[str]:
        """The arguments that make git look at the repository in which changes land."""
        return ["-C", "../../remote.git"] if self.land == "push" else []


SCENARIOS = {
    "local-review": Scenario("local", "sloppy"),
    "local-ci": Scenario("local", "broken"),
    "push-review": Scenario("push", "sloppy"),
    "push-ci": Scenario("push", "broken"),
    "sandboxed": Scenario("local", "sloppy", sandbox="auto"),
}


def files_of(task: str) -> dict[str, str]:
    """Return what the task lands: an edit of a file that exists, and a new file."""
    return {f"{task}-{part}.txt": f"{task} {part} done\n" for part in ("edited", "new")}


def create(machine: Machine, scenario: Scenario) -> None:
    machine.clear()
    for folder in (machine.checkout / ".gitteam", machine.data, machine.tmp, machine.home):
        folder.mkdir(parents=True)
    (machine.home / ".gitconfig").write_text("[user]\nname = Soak\nemail = soak@example.invalid\n")
    settings = {"ci": CI, "target": "main", "land": scenario.land, "sandbox": scenario.sandbox}
    files = {
        ".gitteam/config.toml": "".join(f'{key} = "{value}"\n' for key, value in settings.items()),
        **{f"{task}-edited.txt": "start\n" for task in TASKS},
        **user.COMMITTED,
    }
    for name, content in files.items():
        (machine.checkout / name).write_text(content)
    machine.git("init", "-q", "--template=", "-b", "main")
    machine.git("add", ".")
    machine.git("commit", "-qm", "Start")
    machine.git("clone", "-q", "--template=", "--bare", "--no-hardlinks", ".", str(machine.remote))
    if scenario.land == "push":
        machine.git("remote", "add", "origin", str(machine.remote))
        machine.git("fetch", "-q")
    user.start_work(machine)

    paths = TeamPaths(Repo.discover(machine.checkout))
    Board(paths).add(*(Task(id=t, title=f"Task {t}", body=f"Job <{t}>.") for t in TASKS))
    Mailbox(paths, ["coder-1"]).send("user", "coder-1", MAIL_TO_CODER, task_id="a")
