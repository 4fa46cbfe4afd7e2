"""Keeps the memory of a branch's reviews in the user's data folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.git.repo import Repo
from gitteam.paths import data_home
from gitteam.records import read_record
from gitteam.review.ids import digest
from gitteam.review.memory.record import VERSION, FindingAnswer, ReviewMemory, Tracked, memory_from
from gitteam.storage import file_lock, write_json
from gitteam.text import one_line

MAX_FILES = 500


@dataclass(frozen=True, kw_only=True)
class ReviewFeedback:
    """What the user says about the last review."""

    dismiss: Sequence[str] = ()
    restore: Sequence[str] = ()
    """These dismissals are taken back."""
    answers: Sequence[str] = ()
    """Each is `ID=TEXT`."""
    full: bool = False
    """Read the whole change again."""


NO_FEEDBACK = ReviewFeedback()


@dataclass(frozen=True)
class LocalMemory:
    """Each way to select a change has its own last review. All share answers and dismissals."""

    repo: Repo
    branch: str
    selection: object
    events: EventLog

    def load(self) -> ReviewMemory:
        return replace(self._read(self._feedback_file), last=self._read(self._review_file).last)

    def save(self, memory: ReviewMemory) -> None:
        try:
            self._write(self._review_file, ReviewMemory(last=memory.last))
            if self._feedback_file.exists():
                self._feedback_file.touch()
            files = sorted(self._folder.glob("*.json"), key=lambda file: file.stat().st_mtime)
            for file in files[:-MAX_FILES]:
                file.unlink(missing_ok=True)
        except OSError as error:
            self.events.warn(f"This review could not be remembered: {error}")

    def record(self, feedback: ReviewFeedback) -> None:
        """Store answers and dismissals. If one is not valid, raise and store none."""
        if not (feedback.dismiss or feedback.restore or feedback.answers):
            return
        try:
            with file_lock(self._folder / "lock"):
                memory = self._with_feedback(feedback)
                if feedback.restore:  # These verdicts were given without that finding.
                    for file in self._review_files():
                        file.unlink()
                self._write(self._feedback_file, memory)
        except OSError as error:
            raise GitteamError(
                f"The answer or dismissal could not be stored: {error}",
                "Make room there, or set GITTEAM_HOME to a folder that you can write to.",
            ) from None

    def take_feedback_from(self, memory: ReviewMemory) -> None:
        """Start from the answers and dismissals that were given elsewhere."""
        self._write(self._feedback_file, replace(memory, last=None))

    def _with_feedback(self, feedback: ReviewFeedback) -> ReviewMemory:
        memory = self._read(self._feedback_file)
        known = {each.finding.id: each for each in memory.dismissed}
        for file in self._review_files():
            if last := self._read(file).last:
                known |= {each.finding.id: each for each in last.findings}
        for name in feedback.dismiss:
            memory = memory.with_dismissed(self._find(known, name))
        for name in feedback.restore:
            memory = memory.without_dismissed(self._find(known, name).finding.id)
        for name, _, text in (each.partition("=") for each in feedback.answers):
            if not text.strip():
                raise GitteamError(
                    "The answer has no text.", 'Write it as --answer ID="Why it is wrong".'
                )
            finding = self._find(known, name).finding
            answer = FindingAnswer(
                finding_id=finding.id, text=text, author="the user", can_write=True
            )
            memory = memory.with_answer(answer)
        return memory

    def _find(self, known: dict[str, Tracked], name: str) -> Tracked:
        if found := known.get(name.strip("[] ").lower()):
            return found
        raise GitteamError(
            f"The last review of {self.branch} has no finding `{one_line(name)}`.",
            "Run `gitteam review`, and copy the id that it shows in brackets.",
        )

    def _review_files(self) -> list[Path]:
        return list(self._folder.glob(f"{self._name}-*.json"))

    def _read(self, file: Path) -> ReviewMemory:
        try:
            return memory_from(read_record(file, VERSION, {}) or {})
        except (GitteamError, OSError, ValueError):
            self.events.warn(f"{file} cannot be read, so what it remembered is not used.")
            with suppress(OSError):  # Keep it: a newer gitteam may have written it.
                file.replace(file.with_name(f"unreadable-{file.name}"))
            return ReviewMemory()

    def _write(self, file: Path, memory: ReviewMemory) -> None:
        write_json(file, {"version": VERSION, **asdict(memory)})

    @property
    def _folder(self) -> Path:
        return data_home() / "reviews"

    @property
    def _name(self) -> str:
        return digest(self.repo.common_dir, self.branch)

    @property
    def _feedback_file(self) -> Path:
        return self._folder / f"{self._name}.json"

    @property
    def _review_file(self) -> Path:
        return self._folder / f"{self._name}-{digest(self.selection)}.json"
