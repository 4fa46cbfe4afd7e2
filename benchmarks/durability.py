"""Measures the time that gitteam and its git processes spend forcing data to disk."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.figure import Figure

TASKS = 30
RUN_TASKS = (
    "from pathlib import Path; from benchmarks.overhead import seconds_per_task\n"
    "seconds_per_task(Path({root!r}), {tasks})"
)
ADD_TASKS = 'cd "$0" && for n in $(seq {tasks}); do gitteam task add "Task $n" >/dev/null; done'


def measure(scratch: Path) -> list[Figure]:
    if not shutil.which("strace"):
        return [Figure("Forcing to disk", "not measured: strace is not installed")]
    root = str(scratch / "project")
    commands = {
        "landed task": [sys.executable, "-c", RUN_TASKS.format(root=root, tasks=TASKS)],
        "`task add`": ["sh", "-ec", ADD_TASKS.format(tasks=TASKS), root],
    }
    figures = []
    for unit, command in commands.items():
        seconds = _sync_calls(command, scratch / "calls")
        measured = f"{1000 * sum(seconds) / TASKS:.1f} ms in {len(seconds) / TASKS:.0f} calls"
        figures.append(Figure(f"Forcing to disk, per {unit}", measured))
    return figures


def _sync_calls(command: list[str], log: Path) -> list[float]:
    """Run the command, and return the seconds that each of its calls took."""
    options = ("-fT", "--seccomp-bpf", "-e", "trace=fsync,syncfs", "-o", log)
    subprocess.run(["strace", *options, *command], check=True)
    return [float(seconds) for seconds in re.findall(r"<([\d.]+)>$", log.read_text(), re.MULTILINE)]
