"""Make each step of a run fail in turn, resume the run, and check gitteam's promises."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.__main__ import isolate

_SCRATCH = "GITTEAM_SOAK_SCRATCH"
# One more than there are cores, since a trial also waits.
_JOBS = (os.cpu_count() or 1) + 1


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    add = parser.add_argument
    add("--faults", type=int, default=2000, help="stop once this many have fired")
    add("--seed", type=int, default=1)
    add("--jobs", type=int, default=_JOBS, help="how many trials run at once")
    add("--scenarios", nargs="+", metavar="NAME", help="use only these, from soak/scenario.py")
    add("--only", default="", metavar="REGEX", help="try only the faults that match")
    add("--list", action="store_true", help="print the faults in their order, and try none")
    add("--replay", metavar="FAULT", help="try this one fault, and show gitteam's output")
    add("--keep", type=Path, metavar="FOLDER", help="with --replay, copy the repository here")
    add("--plant", metavar="BUG", help="patch in a bug from soak/planted.py")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if _SCRATCH not in os.environ:
        # In a mount namespace of its own, the soak can mount disks that vanish when it ends.
        with tempfile.TemporaryDirectory(prefix="gitteam-soak-") as folder:
            again = [sys.executable, "-B", "-m", "soak", *sys.argv[1:]]
            env = {**os.environ, _SCRATCH: os.path.realpath(folder)}
            return subprocess.call(["unshare", "--map-root-user", "--mount", *again], env=env)

    from soak import campaign
    from soak.machine import mount_tmpfs

    scratch = Path(os.environ[_SCRATCH])
    mount_tmpfs(scratch, "512m")
    isolate(scratch)
    return campaign.replay(scratch, options) if options.replay else campaign.run(scratch, options)


if __name__ == "__main__":
    sys.exit(main())
