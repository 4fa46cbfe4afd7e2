"""One trial: run gitteam with a fault, do what its messages say, and run it until it is done."""

import gc
import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from gitteam.workspace.local import LocalWorkspace
from soak import checks, damage, scenario, user
from soak.command import Command, Finished, adopt_orphans
from soak.faults import Fault, Kind, kinds_of
from soak.injection import Injector
from soak.machine import Machine
from soak.model import Model
from soak.planted import BUGS
from soak.scenario import SCENARIOS

_MOST_RESUMES = 4
_NAMED_COMMAND = re.compile(r"gitteam (doctor --repair|task retry \w+)")
_NAMED_FILE = re.compile(r"([^\s']+\.lock)(?:': File)? exists|(\S+) is damaged\.\sDelete it")


@dataclass(frozen=True)
class Result:
    fault: Fault | None
    fired: bool
    finished: bool
    """Both tasks landed in the end."""
    broken: list[str]
    log: str
    possible_faults: list[Fault]
    """Only a trial with no fault lists these."""


def set_up_worker(scratch: Path) -> Machine:
    """Give this process a machine of its own, and point gitteam at it."""
    machine = Machine(Path(tempfile.mkdtemp(dir=scratch)))
    folders = {"HOME": machine.home, "GITTEAM_HOME": machine.data, "TMPDIR": machine.tmp}
    os.environ.update({name: str(folder) for name, folder in folders.items()})
    tempfile.tempdir = str(machine.tmp)
    adopt_orphans()
    return machine


@dataclass
class Trial:
    machine: Machine
    scenario_name: str
    fault: Fault | None
    seed: int
    planted_bug: str | None = None
    _commands: list[Finished] = field(default_factory=list)
    _broken: list[str] = field(default_factory=list)

    def run(self) -> Result:
        machine, fault = self.machine, self.fault
        self._model = Model(SCENARIOS[self.scenario_name], self._at_model_call)
        self._reset_machine()
        self._checks = checks.Checks(machine, SCENARIOS[self.scenario_name], self._model, fault)
        try:
            last = self._gitteam("run", "--yes", inject=True)
            self._damage_a_file()
            for _ in range(_MOST_RESUMES):
                if last.exit_code == 0 or not fault:
                    break
                self._follow_advice(last.output)
                last = self._gitteam("run", "--yes")
            if last.exit_code == 0 and not machine.notes("damaged"):
                tip = machine.git(*SCENARIOS[self.scenario_name].target, "rev-parse", "main")
                self._gitteam("verify", tip)
        finally:
            self._model.server_close()
        self._broken += self._checks.at_the_end(last)
        return Result(
            fault=fault,
            fired=bool(machine.notes("fired")),
            finished=last.exit_code == 0,
            broken=list(dict.fromkeys(self._broken)),
            log="\n".join(map(_describe, self._commands)),
            possible_faults=[
                Fault(self.scenario_name, Kind(kind), point)
                for point, kinds in machine.notes("point")
                for kind in kinds
            ],
        )

    def _reset_machine(self) -> None:
        prepared = self.machine.folder / "prepared" / self.scenario_name
        if not prepared.exists():
            scenario.create(self.machine, SCENARIOS[self.scenario_name])
            gc.collect()  # This ends the board's git process, which would count as a leftover.
            self.machine.save(prepared)
        self.machine.restore(prepared)
        if self.fault and self.fault.kind == Kind.USER_SWITCH_BACK:
            user.act(self.machine, Kind.USER_SWITCH_AWAY)

    def _gitteam(self, *args: str, inject: bool = False) -> Finished:
        self._running = Command(self.machine, self._model, args, partial(self._patch, inject))
        finished = self._running.wait()
        self.machine.free_disk()
        self._commands.append(finished)
        self._broken += self._checks.after(finished)
        return finished

    def _patch(self, inject: bool) -> None:
        """Change the forked gitteam: note each CI pass, plant the bug, and arm the fault."""
        run = LocalWorkspace.run

        async def run_and_note(workspace: LocalWorkspace, command: str, **options: Any) -> Any:
            result = await run(workspace, command, **options)
            if result.output.startswith("passed\n"):
                self.machine.note("CI passed", sorted(result.output.splitlines()[1:]))
            return result

        LocalWorkspace.run = run_and_note
        if self.planted_bug:
            BUGS[self.planted_bug]()
        if inject:
            Injector(self.machine, self.fault, self.seed).install()

    def _at_model_call(self, point: str) -> Kind | None:
        machine, fault = self.machine, self.fault
        if not fault:
            machine.note("point", [point, sorted(kinds_of("model"))])
            for name in damage.stored_files(machine) if point in damage.MOMENTS else ():
                machine.note("point", [f"{point}, then {name}", sorted(kinds_of("stored"))])
            return None
        if fault.point.partition(", then ")[0] != point or self._commands:
            return None
        kind = Kind.MODEL_KILL if fault.kind.group == "stored" else fault.kind
        if kind == fault.kind:
            machine.note("fired")
        if kind == Kind.MODEL_KILL:
            self._running.kill()
        return kind

    def _damage_a_file(self) -> None:
        if not self.fault or self.fault.kind.group != "stored" or self._commands[0].exit_code >= 0:
            return
        path = damage.stored_files(self.machine).get(self.fault.point.partition(", then ")[2])
        if path and damage.apply(self.fault.kind, path):
            self.machine.note("fired")
            self.machine.note("damaged", str(path))

    def _follow_advice(self, output: str) -> None:
        """Apply the remedies that gitteam named, and no others."""
        for lock, damaged in _NAMED_FILE.findall(output):
            with suppress(FileNotFoundError):
                (self.machine.checkout / (lock or damaged)).unlink()
        for command in sorted(set(_NAMED_COMMAND.findall(output))):
            self._gitteam(*command.split())


def _describe(command: Finished) -> str:
    return f"$ gitteam {' '.join(command.args)}\n{command.output}[exit {command.exit_code}]"
