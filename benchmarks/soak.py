"""Kill runs at random moments, resume them, and then check gitteam's guarantees."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.__main__ import isolate
from benchmarks.workload import Workload, submit, task, write
from gitteam.board.board import Board
from gitteam.demo.request import Block
from gitteam.demo.script import ScriptedReply, call, fix_first, reviewer, ship, teammate
from gitteam.git import process
from gitteam.mailbox.mailbox import Mailbox
from gitteam.storage import read_records
from gitteam.team.user.verify import verify
from tests.support.model_request import RecordedRequest, RequestMessage
from tests.support.scripted_model import ScriptedModel

# By task number, what its first submission contains. The reviewer or CI rejects these words.
FLAWS = {0: "", 1: "sloppy", 2: "broken", 3: "", 4: "", 5: ""}
# These tasks write the same file, so one of them gets a conflict.
SHARE_A_FILE = (3, 4)
CI = "! grep -l broken *.txt"
MAIL = "A word from the person."
USERS_FILES = {"staged.md": "staged\n", "README.md": "edited\n", "untracked.md": "untracked\n"}


@dataclass
class Totals:
    kills: int = 0
    boards: int = 0
    landed: int = 0
    model_calls: int = 0
    repeated: int = 0
    paid_twice: int = 0
    broken: list[str] = field(default_factory=list)


def cut_short(reply: RequestMessage, answer: RequestMessage) -> tuple[Block, ...]:
    """Return the writes of `reply` if the teammate who took the task over was told to check them.

    gitteam repeats an interrupted write by itself only when the same teammate resumes.
    """
    if not ("was interrupted" in answer.text and "You are coder-" in answer.text):
        return ()
    writes = (block["input"] for block in reply.blocks if block.get("name") == "Write")
    return tuple(call("Write", **arguments).blocks[0] for arguments in writes)


def coder(number: int, root: Path, request: RecordedRequest) -> ScriptedReply:
    """Reply as a coder who does each step once, so that a lost step shows in what lands."""
    name, message = f"t{number}", request.last_message
    redone = [
        cut_short(*pair) for pair in zip(request.turns[1::2], request.turns[2::2], strict=True)
    ]
    if redone and redone[-1]:
        return ScriptedReply(redone[-1])
    step = request.turn - len([calls for calls in redone if calls])
    if step == 0:
        return write(f"{name}-first.txt")
    if step == 1:
        # The path marks the process as this board's.
        return call("Bash", command=f"sh -c 'sleep 600; true' {root} & sleep 0.05")
    if step == 2:
        shared = [write("shared.txt", f"{name}\n")] if number in SHARE_A_FILE else []
        return sum(shared, write(f"{name}-second.txt", f"{FLAWS[number] or 'done'}\n"))
    if "Resolve the conflicts" in message or "Not submitted" in message:
        return write("shared.txt", "".join(f"t{n}\n" for n in SHARE_A_FILE))
    if "It is sloppy." in message or CI in message:
        return write(f"{name}-second.txt")
    return submit()


def review(request: RecordedRequest) -> ScriptedReply:
    sloppy = "\n+sloppy" in request.first_message
    return fix_first("t1-second.txt", "sloppy", "It is sloppy.") if sloppy else ship()


def new_board(root: Path, sandbox: str) -> Workload:
    tasks = [task(n, after=("t0",) if n == 5 else ()) for n in FLAWS]
    files = {"README.md": "start\n", "shared.txt": "start\n"}
    workload = Workload(root, files, tasks, ci=CI, sandbox=sandbox)
    (root / "README.md").write_text("stashed\n")
    workload.git("stash", "-q")
    for name, content in USERS_FILES.items():
        (root / name).write_text(content)
    workload.git("add", "staged.md")
    Mailbox(workload.paths, ["coder-1"]).send("user", "coder-1", MAIL, task_id="t5")
    return workload


def run_once(workload: Workload, model: ScriptedModel, rng: random.Random | None) -> bool:
    """Run gitteam and return whether it was killed. With `rng`, kill it at a random event."""
    log = workload.paths.events
    events, offset = 0, read_records(log)[1]
    with tempfile.TemporaryFile("w+") as output:
        run = subprocess.Popen(
            [sys.executable, "-m", "gitteam", "run", "--yes"],
            cwd=workload.root,
            env={**os.environ, "ANTHROPIC_BASE_URL": model.url},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        kill_after = rng.randint(1, 70) if rng else None
        while run.poll() is None and (kill_after is None or events < kill_after):
            time.sleep(0.003)
            records, offset = read_records(log, offset)
            events += len(records)
        if rng and run.poll() is None:
            time.sleep(rng.uniform(0, 0.03))
            rng.choice([os.kill, os.killpg])(run.pid, signal.SIGKILL)
        if run.wait() not in (0, -signal.SIGKILL):
            output.seek(0)
            raise RuntimeError(output.read()[-3000:])
    return run.returncode != 0


def broken_promises(workload: Workload, model: ScriptedModel, config: bytes) -> list[str]:
    repo, root = workload.paths.repo, workload.root
    git, proofs = repo.git, verify(repo, "main")
    commits = process.run(git, "rev-list", "main").split()
    wanted = {f"t{n}-{part}.txt": "done\n" for n in FLAWS for part in ("first", "second")}
    wanted |= {"shared.txt": "".join(f"t{n}\n" for n in SHARE_A_FILE), **USERS_FILES}
    last_of_t5 = [request for request in model.requests if teammate("<5>")(request)][-1]
    checks = {
        "every task completes": all(t.finished for t in Board(workload.paths).tasks().values()),
        "each lands once": Counter(p.task_id for p in proofs) == Counter(f"t{n}" for n in FLAWS),
        "nothing else lands": len(commits) == len(FLAWS) + 1,
        "each commit has its proof": not any(proof.mismatch for proof in proofs),
        "main was never red or unreviewed": not process.optional(
            git, "grep", "-E", "broken|sloppy", *commits, "--", "*.txt"
        ),
        "no work is lost": {p.name: p.read_text() for p in root.glob("[!.]*")} == wanted,
        "the user's index and edits stay": process.run(git, "status", "--porcelain").splitlines()
        == [" M README.md", "A  staged.md", "?? untracked.md"],
        "the stash stays": process.optional(git, "show", "stash:README.md") == "stashed",
        "the config stays": (repo.common_dir / "config").read_bytes() == config,
        "the repository is whole": process.optional(git, "fsck") is not None,
        "mail arrives once": last_of_t5.text.count(MAIL) == 1,
        "the API accepts every request": not model.failures,
        "no process is left": no_process_mentions(root),
    }
    return [promise for promise, holds in checks.items() if not holds]


def no_process_mentions(root: Path) -> bool:
    for _ in range(50):
        if str(root) not in subprocess.check_output(["ps", "-Aww", "-o", "args"], text=True):
            return True
        time.sleep(0.1)
    return False


def soak(scratch: Path, kills: int, seed: int, sandbox: str = "auto") -> Totals:
    rng, totals = random.Random(seed), Totals()
    while totals.kills < kills:
        totals.boards += 1
        root = scratch / f"board-{totals.boards}"
        workload = new_board(root, sandbox)
        config = (root / ".git/config").read_bytes()
        with ScriptedModel() as model:
            for n in FLAWS:
                model.on(teammate(f"<{n}>"), partial(coder, n, root), repeat=True)
            model.on(reviewer(), review, repeat=True)
            while run_once(workload, model, rng if totals.kills < kills else None):
                totals.kills += 1
        paid = len(read_records(workload.paths.ledger)[0])
        distinct = len({request.prefixes[-1].digest for request in model.requests})
        totals.model_calls += paid
        totals.repeated += len(model.requests) - distinct
        totals.paid_twice += max(0, paid - distinct)
        totals.landed += len(verify(workload.paths.repo, "main"))
        totals.broken += [f"{root.name}: {p}" for p in broken_promises(workload, model, config)]
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sandbox", default="auto")
    options = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="gitteam-soak-")).resolve()
    isolate(scratch)
    print(f"Working in {scratch}, which stays if a promise breaks.", flush=True)
    totals = soak(scratch, options.kills, options.seed, options.sandbox)
    print(
        f"{totals.kills} kills on {totals.boards} boards; {totals.landed} tasks landed; "
        f"{totals.paid_twice} of {totals.model_calls} finished calls made again; "
        f"{totals.repeated} requests repeated in all; "
        f"{len(totals.broken)} promises broken."
    )
    if totals.broken or totals.paid_twice:
        sys.exit("\n".join(totals.broken) or 1)
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
