"""Lists the possible faults, tries them on several cores, and reports what broke."""

import os
import re
import shlex
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from functools import cache
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from textwrap import indent

from soak.command import end_with_parent, import_gitteam
from soak.faults import Fault, Kind, in_order
from soak.scenario import SCENARIOS
from soak.trial import Result, Trial, set_up_worker

_own_machine = cache(set_up_worker)
_PROGRESS_EVERY = 100


def replay(scratch: Path, options: Namespace) -> int:
    import_gitteam()
    fault = Fault.parse(options.replay)
    result = _try(scratch, fault.scenario, fault, options)
    if options.keep:
        _own_machine(scratch).save(options.keep)
    print(result.log, "The fault fired." if result.fired else "The fault did not fire.", sep="\n")
    print("\n".join(result.broken) or "No promise was broken.")
    return 1 if result.broken else 0


def run(scratch: Path, options: Namespace) -> int:
    import_gitteam()
    names = options.scenarios or list(SCENARIOS)
    with ProcessPoolExecutor(options.jobs, get_context("fork"), end_with_parent) as pool:
        listings = [pool.submit(_try, scratch, name, None, options) for name in names]
        possible = []
        for name, listing in zip(names, map(Future.result, listings), strict=True):
            if listing.broken:
                print(f"{name} fails with no fault.", listing.log, *listing.broken, sep="\n")
                return 1
            possible += [f for f in listing.possible_faults if re.search(options.only, str(f))]
        faults = in_order(possible, options.seed)
        if options.list:
            print(*faults, sep="\n")
            return 0
        results = []
        for result in _try_until_enough(pool, scratch, faults, options):
            results.append(result)
            if result.broken:
                _print_failure(result, options)
            if len(results) % _PROGRESS_EVERY == 0:
                print(f"{len(results)} trials so far.", flush=True)
    _print_counts(results, possible)
    return 1 if any(result.broken for result in results) else 0


def _try(scratch: Path, scenario: str, fault: Fault | None, options: Namespace) -> Result:
    return Trial(_own_machine(scratch), scenario, fault, options.seed, options.plant).run()


def _try_until_enough(
    pool: Executor, scratch: Path, faults: Iterator[Fault], options: Namespace
) -> Iterator[Result]:
    """A fault does not fire if its point is not reached, or if git succeeds in spite of it."""
    fired, running = 0, set[Future[Result]]()
    while True:
        for fault in islice(faults, min(options.jobs, options.faults - fired) - len(running)):
            running.add(pool.submit(_try, scratch, fault.scenario, fault, options))
        if not running:
            return
        done, running = wait(running, return_when=FIRST_COMPLETED)
        for result in map(Future.result, done):
            fired += result.fired
            yield result


def _print_failure(result: Result, options: Namespace) -> None:
    command = ["python", "-m", "soak", "--seed", str(options.seed), "--replay", str(result.fault)]
    command += ["--plant", options.plant] if options.plant else []
    print(f"\nFAILED with seed {options.seed}: {result.fault}")
    print(indent("\n".join([*result.broken, result.log]), "    "))
    print(f"To replay it: {shlex.join(command)}\n", flush=True)


def _print_counts(results: list[Result], possible: list[Fault]) -> None:
    fired = [result.fault for result in results if result.fault and result.fired]
    failed = [result.fault for result in results if result.fault and result.broken]
    fired_by_kind, failed_by_kind = (Counter(f.kind for f in each) for each in (fired, failed))
    print(f"\n{'Kind':<28}{'Fired':>7}{'Failed':>8}")
    for kind in filter((fired_by_kind + failed_by_kind).get, Kind):
        print(f"{kind:<28}{fired_by_kind[kind]:>7}{failed_by_kind[kind]:>8}")
    by_scenario = Counter(fault.scenario for fault in fired)
    stopped = sum(not (result.finished or result.broken) for result in results)
    times = os.times()
    print(
        f"\nBy scenario: {', '.join(f'{name} {by_scenario[name]}' for name in SCENARIOS)}.",
        f"Points: {len({f.point for f in fired})} of {len({f.point for f in possible})}. "
        f"Possible faults: {len(possible)}. Did not fire: {len(results) - len(fired)}.",
        f"Stopped at destroyed state, and named it: {stopped}.",
        f"CPU time: {times.children_user + times.children_system:.0f} s.",
        f"{len(fired)} faults fired, and {len(failed)} broke a promise.",
        sep="\n",
    )
