"""The folders in which one worker runs its trials, with a small disk that it can fill."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

_DISK_SIZE = "8m"


def mount_tmpfs(folder: Path, size: str) -> None:
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "soak", folder], check=True)


class Machine:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.disk = folder / "disk"
        self.checkout, self.data, self.tmp = (self.disk / n for n in ("project", "data", "tmp"))
        self.home, self.remote = folder / "home", folder / "remote.git"
        self.state = self.checkout / ".git/gitteam/default"
        self._filler = self.disk / "filler"
        mount_tmpfs(self.disk, _DISK_SIZE)
        # Opened once and off the small disk, so that no fault can stop a note.
        self._notes = os.open(folder / "notes", os.O_RDWR | os.O_CREAT | os.O_APPEND)

    def git(self, *args: str, check: bool = True) -> str:
        """Run git in the checkout, as its user would."""
        done = subprocess.run(["git", *args], cwd=self.checkout, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"git {' '.join(args)}: {done.stderr or done.stdout}")
        return done.stdout.removesuffix("\n")

    def fill_disk(self) -> None:
        with suppress(OSError), self._filler.open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))

    def free_disk(self) -> None:
        self._filler.unlink(missing_ok=True)

    def clear(self) -> None:
        for folder in (*self.disk.iterdir(), self.home, self.remote):
            shutil.rmtree(folder, ignore_errors=True)
        os.ftruncate(self._notes, 0)

    def save(self, copy: Path) -> None:
        copy.mkdir(parents=True)
        subprocess.run(["cp", "-a", self.disk, self.home, self.remote, copy], check=True)

    def restore(self, copy: Path) -> None:
        self.clear()
        subprocess.run(["cp", "-a", *copy.iterdir(), self.folder], check=True)

    def note(self, topic: str, value: Any = True) -> None:
        """Record something for the checks. gitteam's forked process can call this too."""
        os.write(self._notes, json.dumps([topic, value]).encode() + b"\n")

    def notes(self, topic: str) -> list[Any]:
        records = map(json.loads, (self.folder / "notes").read_bytes().splitlines())
        return [value for found, value in records if found == topic]
