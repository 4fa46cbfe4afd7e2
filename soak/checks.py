"""gitteam's promises, checked from git, the model's records and what gitteam printed."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from soak import user
from soak.command import Finished
from soak.faults import Fault, Kind
from soak.machine import Machine
from soak.model import CI_FAILURE, MAIL_TO_USER, Model, tool_calls
from soak.scenario import MAIL_TO_CODER, TASKS, Scenario, files_of

_BLAME = re.compile(
    "gave up|stopped without calling|repeated itself|The model (keeps|call) fail|when the model is"
    "|reviewer gave no verdict|is red before any change|CI fails on main itself|came back"
)
_UNDESERVED = re.compile(rf"{CI_FAILURE}.*\n\n(?!a-new\.txt)")
_SAID_TO_BE_SAVED = re.compile(r"^[\w ]+: (\w) +Task \w\n.*\bis saved", re.MULTILINE)


class Checks:
    """Each check yields a sentence for every promise that is broken."""

    def __init__(
        self, machine: Machine, scenario: Scenario, model: Model, fault: Fault | None
    ) -> None:
        self._machine, self._scenario, self._model = machine, scenario, model
        self._kind = fault.kind if fault else None
        self._settings = self._read_settings()
        self._start, self._stash = machine.git("rev-parse", "side", "stash").split()

    def after(self, command: Finished) -> Iterator[str]:
        if command.hung:
            yield "The command did not end."
        if command.leftovers:
            yield f"Processes were left: {command.leftovers}"
        if "Traceback" in command.output:
            yield "The command crashed."
        if command.args[0] == "verify" and command.exit_code:
            yield "The board lacks the proof of a commit."
        if command.args[0] == "run" and command.exit_code >= 0:
            yield from self._true_messages(command)
            if command.exit_code and self._kind and self._kind.group != "user":
                yield from self._edits_intact()

    def at_the_end(self, last_run: Finished) -> Iterator[str]:
        checks = (
            self._landed_commits(last_run),
            self._users_work(),
            self._mail(last_run),
            self._conversations(),
            self._nothing_else_changed(),
        )
        for check in checks:
            try:
                yield from check
            except (RuntimeError, OSError) as error:
                yield f"A check could not read the repository: {error}"

    def _true_messages(self, run: Finished) -> Iterator[str]:
        ends = [e for e in self._events() if e["type"] == "RunFinished" and e["time"] > run.started]
        if ends and ends[-1]["exit_code"] != run.exit_code:
            yield f"The run exited {run.exit_code}, but recorded {ends[-1]['exit_code']}."
        if self._kind and self._kind.group != "model" and (blame := _BLAME.search(run.output)):
            yield f"A teammate, a model or the code is blamed: {blame[0]!r}."
        for task in _SAID_TO_BE_SAVED.findall(run.output):
            for name, content in self._written_by(task).items():
                saved = self._machine.git(
                    "show", f"gitteam/default/task/{task}:{name}", check=False
                )
                if saved != content.strip() and f"{saved}\n" != files_of(task)[name]:
                    yield f"Task {task} is said to be saved, but its branch lacks {name}."

    def _landed_commits(self, last_run: Finished) -> Iterator[str]:
        def git(*args: str) -> str:
            return self._machine.git(*self._scenario.target, *args)

        landed: Counter[str] = Counter()
        row = "--format=%H|%s|%(trailers:key=Gitteam-Task,valueonly,separator=%x2C)"
        for line in git("log", row, f"{self._start}..main").splitlines():
            commit, subject, task = line.split("|")
            if subject == user.COMMIT_SUBJECT:
                continue
            landed[task] += 1
            found = git("grep", "", commit, "--", "*.md", "*.txt").replace(f"{commit}:", "")
            if sorted(found.splitlines()) not in self._machine.notes("CI passed"):
                yield f"Task {task} landed as a tree that CI never passed."
            patch = git("show", "--format=", commit)
            added = re.findall(r"^\+(?!\+).*\n?", patch + "\n", re.MULTILINE)
            if not any(all(line in shown for line in added) for shown in self._model.shipped):
                yield f"Task {task} landed without a SHIP."
            if added != [f"+{content}" for content in files_of(task).values()]:
                yield f"Task {task} did not land whole: {added}"
        for task in TASKS:
            if landed[task] > 1:
                yield f"Task {task} landed {landed[task]} times."
            if not landed[task]:
                yield from self._not_landed(task, last_run)

    def _not_landed(self, task: str, last: Finished) -> Iterator[str]:
        """Only destroyed state may keep a task out, and then gitteam has to say so."""
        if last.exit_code == 0:
            yield f"The run exited 0, but task {task} did not land."
        elif not self._machine.notes("damaged"):
            yield f"Task {task} did not land, although every remedy was applied."
        elif not self._names_the_damage(last.output):
            yield f"Task {task} did not land, and the damage is not named."

    def _users_work(self) -> Iterator[str]:
        git, acted = self._machine.git, bool(self._machine.notes("fired"))
        if self._kind == Kind.USER_STASH and acted:
            git("stash", "pop", "-q", "--index")
        yield from self._edits_intact()
        if git("stash", "list", "--format=%H") != self._stash:
            yield "The stash changed."
        if git("rev-parse", "side") != self._start:
            yield "The user's other branch moved."
        on_side = self._kind == (Kind.USER_SWITCH_AWAY if acted else Kind.USER_SWITCH_BACK)
        if git("branch", "--show-current") != ("side" if on_side else "main"):
            yield "Another branch is checked out."
        if self._kind == Kind.USER_COMMIT and acted:
            for place in ([], self._scenario.target if self._machine.notes("user pushed") else []):
                if git(*place, "log", "--format=%s", "main").count(user.COMMIT_SUBJECT) != 1:
                    yield "The user's commit is not on main once."

    def _edits_intact(self) -> Iterator[str]:
        options = ("--no-optional-locks", "status", "--porcelain", "--ignored")
        if (status := self._machine.git(*options, check=False).splitlines()) != user.STATUS:
            yield f"git status does not show just the user's edits: {status}"
        for name, content in user.EDITS.items():
            path = self._machine.checkout / name
            if not path.exists() or path.read_text() != content:
                yield f"The user's {name} changed."

    def _mail(self, last_run: Finished) -> Iterator[str]:
        # Nothing can bring back a message whose only copy the fault destroyed.
        damaged = "".join(self._machine.notes("damaged"))
        destroyed = "/mail/" in damaged or "/transcripts/" in damaged
        finished = last_run.exit_code == 0
        copies = [request.text.count(MAIL_TO_CODER) for request in self._model.conversations("a")]
        if max(copies, default=0) > 1 or (finished and not destroyed and copies[-1:] != [1]):
            yield "The person's mail did not arrive once."
        inbox = self._machine.state.glob("mail/user/*/[!.]*.json")
        received = sum(MAIL_TO_USER in path.read_text() for path in inbox)
        calls = [made for r in self._model.conversations("b")[-1:] for made in tool_calls(r)]
        sent = any(made.name == "SendMessage" and not made.failed for made in calls)
        if not destroyed and (received > 1 or (sent and not received)):
            yield f"The coder's mail arrived {received} times."

    def _conversations(self) -> Iterator[str]:
        for failure in self._model.failures:
            yield f"The API refused a request: {failure}"
        for task in TASKS:
            if any(_UNDESERVED.search(r.text) for r in self._model.conversations(task)):
                yield f"Task {task} was sent back for a CI failure that was not its own."
        if self._kind and "kill" in self._kind:
            paid = [event for event in self._events() if event["type"] == "ModelCalled"]
            if len(paid) > len({request.prefixes[-1].digest for request in self._model.requests}):
                yield "A model call that had finished was paid for again."
        rounds = [event for event in self._events() if event["type"] == "Submitted"]
        if any(e["round"] > (2 if e["task_id"] == "a" else 1) for e in rounds):
            yield "The fault cost a round."

    def _nothing_else_changed(self) -> Iterator[str]:
        machine = self._machine
        if self._read_settings() != self._settings:
            yield "The user's config or home folder changed."
        strays = set(machine.disk.iterdir()) - {machine.checkout, machine.data, machine.tmp}
        for path in (*strays, *machine.notes("written outside")):
            yield f"{path} was written."
        repositories = [machine.checkout, *([machine.remote] if self._scenario.target else [])]
        for repository in repositories:
            fsck = ["git", "fsck", "--no-dangling", "--no-progress"]
            found = subprocess.run(fsck, cwd=repository, capture_output=True, text=True)
            if found.returncode and not self._names_the_damage(found.stdout + found.stderr):
                yield f"git fsck fails: {found.stdout}{found.stderr}"

    def _names_the_damage(self, text: str) -> bool:
        for path in map(Path, self._machine.notes("damaged")):
            names = [str(path).partition("/.git/")[2].removeprefix("refs/heads/") or str(path)]
            if path.parent.parent.name == "objects":
                names.append((path.parent.name + path.name)[:8])
            if any(name in text for name in names):
                return True
        return False

    def _written_by(self, task: str) -> dict[str, str]:
        calls = [made for r in self._model.conversations(task)[-1:] for made in tool_calls(r)]
        writes = [made.arguments for made in calls if made.name == "Write" and not made.failed]
        return {write["file_path"]: write["content"] for write in writes}

    def _events(self) -> list[dict]:
        events = []
        with suppress(FileNotFoundError):
            for line in (self._machine.state / "events.jsonl").read_bytes().splitlines():
                with suppress(ValueError):
                    events.append(json.loads(line))
        return events

    def _read_settings(self) -> dict[Path, bytes]:
        files = [self._machine.checkout / ".git/config", *self._machine.home.rglob("*")]
        return {path: path.read_bytes() for path in files if path.is_file()}
