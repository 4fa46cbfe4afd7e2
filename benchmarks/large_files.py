"""Measures what a large file costs in memory and time. It reads /proc, so it needs Linux."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.figure import Figure
from benchmarks.memory import descendants
from benchmarks.workload import Workload, submit, task
from gitteam.demo.script import call, reviewer, ship, teammate
from tests.support.scripted_model import ScriptedModel

SIZE = 30_000_000
TARGET = 5
_SAMPLE_SECONDS = 0.005

# Each command writes about $SIZE bytes, in `data` or in files beside it.
_SHAPES = {
    "short lines": "seq 100000000 | head -c $SIZE > data",
    "one line that repeats a token's prefix": "yes AKIA | tr -d '\\n' | head -c $SIZE > data",
    "blank lines": "yes '' | head -c $SIZE > data",
    "random bytes": "head -c $SIZE /dev/urandom > data",
    "short lines, one of them edited": "sed -i '50s/.*/edited/' data",
    "short lines, all of them edited": "sed -i 's/^/+/' data",
    "short lines in 30 files": "seq 100000000 | head -c $SIZE | split -b $((SIZE / 30)) - data; "
    "mv dataaa data",
}


class Cost(NamedTuple):
    peak_bytes: int
    cpu_seconds: float


def measure(scratch: Path) -> Iterator[Figure]:
    if not Path("/proc/self/statm").exists():
        yield Figure("Memory for a large file", "not measured: it needs Linux")
        return
    small = _costs(scratch / "small", _SHAPES["short lines"], 3000)
    for number, (shape, command) in enumerate(_SHAPES.items()):
        large = _costs(scratch / str(number), command, SIZE)
        ratios = {name: (large[name].peak_bytes - small[name].peak_bytes) / SIZE for name in large}
        memory = ", ".join(f"`{name}` {ratio:.1f}" for name, ratio in ratios.items())
        seconds = large["run"].cpu_seconds - small["run"].cpu_seconds
        yield Figure(
            f"Memory for {SIZE // 10**6} MB of {shape}, in times its size",
            f"{memory}; the run takes {seconds:.1f} s more CPU",
            f"at most {TARGET}",
            max(ratios.values()) <= TARGET,
        )
    merges = [_merge_cost(scratch / f"merge-{size}", size) for size in (3000, SIZE)]
    ratio = (merges[1].peak_bytes - merges[0].peak_bytes) / SIZE
    yield Figure(
        f"Memory to merge two edits of {SIZE // 10**6} MB of short lines, in times its size",
        f"`submit` {ratio:.1f}",
        f"at most {TARGET}",
        ratio <= TARGET,
    )


def _merge_cost(root: Path, size: int) -> Cost:
    """Submit a branch that edits the file in two places, after the target edited two others."""
    lines = [f"{n:07}\n" for n in range(size // 8)]
    workload = Workload(root, {"data": "".join(lines)}, [], ci="true")
    workload.git("branch", "-M", "main")
    workload.git("branch", "work")
    for branch, tenths in (("work", (1, 6)), ("main", (3, 9))):
        workload.git("switch", "-q", branch)
        edits = {len(lines) * tenth // 10: "edited\n" for tenth in tenths}
        (root / "data").write_text("".join(edits.get(n, line) for n, line in enumerate(lines)))
        workload.git("commit", "-qam", "Edit the data")
    with ScriptedModel() as model:
        model.on(reviewer(), ship(), repeat=True)
        return _cost(workload, model, "submit", "work")


def _costs(root: Path, command: str, size: int) -> dict[str, Cost]:
    """Land the file, with both agents reading and searching it. Then report on it and review it."""
    before = {"data": "".join(f"{n:07}\n" for n in range(size // 8))} if "sed" in command else {}
    workload = Workload(root, before, [task(0)], ci="true", budget_usd=10_000, max_tokens=10**9)
    looks = (call("Read", file_path="data", offset=40), call("Grep", pattern="^"))
    finding = {"severity": "minor", "file": "data", "line": 1, "problem": "It is large."}
    verdict = call("Verdict", verdict="SHIP", summary="Fine.", findings=[finding])
    with ScriptedModel() as model:
        write = call("Bash", command=f"SIZE={size}; {command}")
        # The first Submit of a new binary file only points it out.
        submits = [submit(), submit()] if "urandom" in command else [submit()]
        model.on(teammate(), write, *looks, *submits)
        if "split" not in command:  # Hundreds of reviewers share that change.
            model.on(reviewer(), *looks, call("Diff"), verdict, by_turn=True)
        model.on(reviewer(), ship(), repeat=True)
        return {
            "run": _cost(workload, model, "run", "--yes"),
            "report": _cost(workload, model, "report", "--output", f"{root}.html"),
            "review": _cost(workload, model, "review", "HEAD~1..HEAD"),
        }


def _cost(workload: Workload, model: ScriptedModel, *arguments: str) -> Cost:
    """Run gitteam, and sample the sum of the resident memory of it and all its descendants."""
    with subprocess.Popen(
        [sys.executable, "-m", "gitteam", *arguments],
        cwd=workload.root,
        env={**os.environ, "ANTHROPIC_BASE_URL": model.url},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(OSError):  # A process ended between two reads.
                peak = max(peak, _resident_bytes(process.pid))
            time.sleep(_SAMPLE_SECONDS)
    _, status, usage = ended
    if status or model.failures:
        raise RuntimeError(f"`gitteam {arguments[0]}` failed. {model.failures[:1]}")
    model.requests.clear()
    return Cost(peak, usage.ru_utime + usage.ru_stime)


def _resident_bytes(pid: int) -> int:
    # A child that has not yet started its program shares its parent's memory.
    own = Path(f"/proc/{pid}/cmdline").read_bytes()
    others = [p for p in descendants(pid) if Path(f"/proc/{p}/cmdline").read_bytes() != own]
    pages = (int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in (pid, *others))
    return sum(pages) * os.sysconf("SC_PAGE_SIZE")
