"""Measures memory with 32 teammates at work. It reads /proc, so it needs Linux."""

import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.workload import Workload, submit, task, write
from gitteam.demo.script import call, reviewer, ship, teammate
from tests.support.scripted_model import ScriptedModel

TEAMMATES = 32
WHAT = f"Memory of the gitteam process with {TEAMMATES} teammates at work"


def measure(scratch: Path) -> list[Figure]:
    if not Path("/proc/self/smaps_rollup").exists():
        return [Figure(WHAT, "not measured: it needs Linux")]
    tasks = [task(number) for number in range(TEAMMATES)]
    source = {"source.txt": "A line of source code, as long as most are.\n" * 500}
    workload = Workload(scratch / "project", source, tasks, ci="true", teammates=TEAMMATES)
    reads = (call("Read", file_path="source.txt"), call("Bash", command="cat source.txt"))
    measured = threading.Event()
    with ScriptedModel() as model:
        model.on(reviewer(), ship(), repeat=True)
        for each in tasks:
            model.on(teammate(each.body), *reads, write(each.id, each.id).once(measured), submit())
        with workload.running(model) as run:
            while len(model.requests) < TEAMMATES * (len(reads) + 1) and run.poll() is None:
                time.sleep(0.1)
            peak = _mebibytes(run.pid, "status", "VmHWM")
            sandboxes = sum(_mebibytes(pid, "smaps_rollup", "Pss") for pid in descendants(run.pid))
            measured.set()
    figure = f"{peak:.0f} MiB; its sandboxes take {sandboxes:.0f} MiB more"
    return [Figure(WHAT, figure, "at most 250 MiB", peak <= 250)]


def _mebibytes(pid: int, file: str, field: str) -> float:
    text = Path(f"/proc/{pid}/{file}").read_text()
    return sum(map(int, re.findall(rf"^{field}:\s*(\d+) kB", text, re.M))) / 1024


def descendants(pid: int) -> Iterator[int]:
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            yield child
            yield from descendants(child)
