"""A run's goal: its text, the files attached to it, and the comments on its issue."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gitteam.board import attachments
from gitteam.board.attachments import TEXT, Attachment
from gitteam.board.board import Board
from gitteam.board.remarks import Remark, goal_list
from gitteam.board.taskfile import MAX_TEXT, decode
from gitteam.errors import GitteamError
from gitteam.gate.landers.forge import Issue
from gitteam.secrets import Secrets
from gitteam.team.state.mail_remarks import without_secrets
from gitteam.text import clipped, one_line

# Anthropic's API takes 5 MB for a picture and 32 MB for a request, both counted in base64.
MAX_FILE_BYTES = 3_750_000
MAX_TOTAL_BYTES = 15_000_000
MAX_FILES = 20
MAX_PIXELS = 8_000
_STRANGERS_COMMENTS = 20
_LONGEST_STRANGERS_COMMENT = 4_000
_COMMIT_IT = "Commit the file and name it in the goal instead."


@dataclass(frozen=True)
class Goal:
    text: str
    files: Sequence[Attachment] = ()
    comments: Sequence[Remark] = ()

    def __post_init__(self) -> None:
        texts = [self.text, *(comment.text for comment in self.comments)]
        texts += (file.data.decode() for file in self.files if file.media_type == TEXT)
        if (size := sum(map(len, texts))) > MAX_TEXT:
            counted = " with its comments and text files" if len(texts) > 1 else ""
            raise GitteamError(
                f"The goal has {size:,} characters{counted}; the limit is {MAX_TEXT:,}.",
                "Commit the long text as a file and name it in the goal.",
            )
        if len(self.files) > MAX_FILES or sum(len(f.data) for f in self.files) > MAX_TOTAL_BYTES:
            raise GitteamError(
                f"A goal takes up to {MAX_FILES} files, of {MAX_TOTAL_BYTES:,} bytes in all.",
                "Attach fewer or smaller ones.",
            )

    def drops_files_of(self, board: Board, run_id: str) -> bool:
        """Tell whether that run's goal has a file that this one lacks. It blocks."""
        stored = {remark.attachment for remark in board.remarks(goal_list(run_id))}
        return bool(stored - {"", *(file.key for file in self.files)})

    def record(self, board: Board, run_id: str, secrets: Secrets) -> None:
        """Store it as the goal of this run. A resumed run adds only what is new. It blocks."""
        remarks = [Remark(kind="goal", text=self.text, id="goal"), *self.comments]
        for file in self.files:
            attachments.store(board.paths.repo, file)
            remarks.append(
                Remark(
                    kind="attachment", text="", about=file.name, attachment=file.key, id=file.key
                )
            )
        stored = (
            # A task can inherit from the goals of two runs, whose ids must differ.
            replace(each, id=f"{run_id}:{each.id}", text=without_secrets(each.text, secrets))
            for each in remarks
        )
        board.add_remarks(goal_list(run_id), *stored)


def make_goal(text: str | None, issue: Issue | None, paths: Sequence[Path]) -> Goal | None:
    """Make the goal from a text or an issue, and read the files that go with it. It blocks."""
    if issue:
        text = f"{issue.title}\n\n{issue.body}"
    if text and text.strip():
        files = [_read_attachment(path) for path in paths]
        return Goal(text.strip(), files, _comments(issue) if issue else ())
    if paths:
        raise GitteamError("Attached files need a goal.", "Say what is to be done with them.")
    return None


def _comments(issue: Issue) -> list[Remark]:
    """Keep all comments from people with write access, and only the newest of anyone else's."""
    strangers = [comment for comment in issue.comments if not comment.has_write_access]
    left_out = strangers[:-_STRANGERS_COMMENTS]
    remarks = []
    for comment in issue.comments:
        if comment in left_out or not comment.is_for_the_team:
            continue
        remark = comment.as_remark(f"issue #{issue.number}")
        if not remark.binding:
            remark = replace(remark, text=clipped(remark.text, _LONGEST_STRANGERS_COMMENT))
        remarks.append(remark)
    return remarks


def _png_size(data: bytes) -> tuple[int, int]:
    return int.from_bytes(data[16:20]), int.from_bytes(data[20:24])


def _read_attachment(path: Path) -> Attachment:
    try:
        with path.open("rb") as opened:
            file = Attachment(one_line(path.name), opened.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise GitteamError(f"Cannot attach {path}: {error.strerror}.", "Check the path.") from None
    if not file.data:
        raise GitteamError(f"Cannot attach {path}: it is empty.", "Check the path.")
    if len(file.data) > MAX_FILE_BYTES:
        fix = _COMMIT_IT if file.media_type == TEXT else "Save a smaller copy."
        raise GitteamError(f"Cannot attach {path}: it is over {MAX_FILE_BYTES:,} bytes.", fix)
    # A screenshot of a whole page can be small in bytes and still too tall.
    if file.media_type == "image/png" and max(_png_size(file.data)) > MAX_PIXELS:
        raise GitteamError(
            f"Cannot attach {path}: it is over {MAX_PIXELS:,} pixels wide or tall.",
            "Scale it down, or cut it into parts.",
        )
    if file.media_type != TEXT:
        return file
    if b"\0" not in file.data:
        with suppress(GitteamError):
            return replace(file, data=decode(file.data).encode())
    raise GitteamError(
        f"Cannot attach {path}: it is not UTF-8 text, PDF, PNG, JPEG, GIF or WebP.",
        "Save it as one of those, or commit it and name it in the goal.",
    )
