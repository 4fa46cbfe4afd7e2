"""Fuzz gitteam's parsers for crashes and slow inputs. Exit 1 if there is any."""

import argparse
import sys
import time

from benchmarks.fuzz.cases import run_case
from benchmarks.fuzz.targets import TARGETS

_MOST_FAILURES = 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PARSER", help=f"any of: {', '.join(TARGETS)}")
    parser.add_argument("--seed", type=int, default=0, help="the first input's seed")
    parser.add_argument("--cases", type=int, default=sys.maxsize, help="inputs for each parser")
    parser.add_argument("--seconds", type=float, default=20, help="CPU time for each parser")
    options = parser.parse_args()
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"unknown parser {min(unknown)}; the parsers are: {', '.join(TARGETS)}")
    all_inputs = all_failures = 0
    for name in options.names or TARGETS:
        inputs = failures = 0
        end = time.process_time() + options.seconds
        while inputs < options.cases and failures < _MOST_FAILURES and time.process_time() < end:
            if report := run_case(name, TARGETS[name], options.seed + inputs, timed=True):
                print(f"{report}\n")
                failures += 1
            inputs += 1
        print(f"{name}: {inputs:,} inputs, {failures} failed", flush=True)
        all_inputs += inputs
        all_failures += failures
    print(f"In all: {all_inputs:,} inputs, {all_failures} failed")
    return 1 if all_failures else 0


if __name__ == "__main__":
    sys.exit(main())
