"""Gives a reviewer the tools Diff, Log, Blame and Show, which read only git objects."""

import asyncio
import io
import re
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field

from gitteam.agent.base import Arguments, Tool, ToolResult
from gitteam.errors import GitteamError
from gitteam.git.diffs import show_commit
from gitteam.git.history import blame, is_ancestor, log_text
from gitteam.git.objects import read_blob
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.review.base import ReviewRequest
from gitteam.review.change.diff import read_changes
from gitteam.review.change.hidden import IsHidden, commit_without_hidden, without_hidden
from gitteam.workspace.reading.commit_files import CommitFiles, objects_git

PAGE_BYTES = 40_000
_LARGEST_BLAMED = 500_000
_TIMEOUT_SECONDS = 60
_REST_OF_CHARACTER = re.compile(rb"[\x80-\xbf]{0,3}")


class Paged(BaseModel):
    page: int = Field(1, description="Which page of a long answer.")


class PathArguments(Paged):
    path: str = Field(".", description="A file or folder.")


class DiffArguments(PathArguments):
    since_last_review: bool = Field(False, description="Only what changed after the last review.")


class LogArguments(Paged):
    path: str = Field(".", description="Only commits that touch this file or folder.")
    search: str = Field("", description="Only commits that add or remove this exact text.")
    limit: int = 20


class BlameArguments(Paged):
    file_path: str
    start_line: int = 1
    end_line: int | None = None


class ShowArguments(Paged):
    commit: str = Field(description="An id from Log or Blame, or `base` for before the change.")
    file_path: str = Field("", description="Show this file as it was then, instead of the patch.")


class HistoryTools:
    """Reads only the reviewed commit and its ancestors, never a stash, board or other branch."""

    def __init__(self, repo: Repo, request: ReviewRequest, is_hidden: IsHidden) -> None:
        self._is_hidden = is_hidden
        self._repo = repo
        self._git = objects_git(repo).with_timeout(_TIMEOUT_SECONDS)
        self._request = request
        self._files = CommitFiles(repo, request.head)

    def tools(self) -> list[Tool[Any]]:
        about = "The diff under review, skipped files too."
        return [_tool("Diff", about, DiffArguments, self._diff), *self._commit_tools()]

    def tools_outside_review(self, about_diff: str) -> list[Tool[Any]]:
        """Return the same tools, with a Diff that knows of no earlier review."""

        def diff(arguments: PathArguments) -> bytes:
            return self._diff(DiffArguments(**dict(arguments)))

        return [_tool("Diff", about_diff, PathArguments, diff), *self._commit_tools()]

    def _commit_tools(self) -> list[Tool[Any]]:
        return [
            _tool("Log", "Commit messages, newest first.", LogArguments, self._log),
            _tool("Blame", "The commit that last changed each line.", BlameArguments, self._blame),
            _tool("Show", "An earlier commit, or a file as it was.", ShowArguments, self._show),
        ]

    def _diff(self, arguments: DiffArguments) -> bytes:
        base, head, earlier = self._request.base, self._request.head, self._request.earlier
        paths = [self._files.relative(arguments.path)]
        changes = read_changes(self._repo, base, head, paths)
        if arguments.since_last_review:
            if not (earlier and earlier.commit and commit_of(self._git, earlier.commit)):
                raise GitteamError("No earlier reviewed commit is available.")
            # Leave out files that changed only because the target was merged in.
            own = {change.path for change in changes} | {f.file for f in earlier.findings}
            since = read_changes(self._repo, earlier.commit, head, paths)
            changes = [change for change in since if change.path in own]
        patches = io.BytesIO()
        patches.writelines(
            change.patch.encode() for change in without_hidden(changes, self._is_hidden)
        )
        return patches.getvalue()

    def _log(self, arguments: LogArguments) -> bytes:
        path = self._files.relative(arguments.path)
        return log_text(self._git, self._request.head, path, arguments.limit, arguments.search)

    def _blame(self, arguments: BlameArguments) -> bytes:
        path = self._files.relative(arguments.file_path)
        if len(read_blob(self._git, f"{self._request.head}:{path}")) > _LARGEST_BLAMED:
            raise GitteamError(f"{path} is over {_LARGEST_BLAMED:,} bytes.", "Use Log instead.")
        return blame(self._git, self._request.head, path, arguments.start_line, arguments.end_line)

    def _show(self, arguments: ShowArguments) -> bytes:
        head = self._request.head
        name = self._request.base if arguments.commit == "base" else arguments.commit
        commit = commit_of(self._git, name.replace("HEAD", head))
        if not commit or not is_ancestor(self._git, commit, head):
            raise GitteamError(f"{arguments.commit} is not in the history of this change.")
        if arguments.file_path:
            return read_blob(self._git, f"{commit}:{self._files.relative(arguments.file_path)}")
        return commit_without_hidden(show_commit(self._git, commit), self._is_hidden)


def _tool(
    name: str, description: str, arguments: type[Arguments], read: Callable[[Arguments], bytes]
) -> Tool[Arguments]:
    async def run(given: Arguments) -> ToolResult:
        assert isinstance(given, Paged)
        return ToolResult(_page(await asyncio.to_thread(read, given), given.page))

    return Tool(name, description, arguments, run, concurrent=True, repeatable=True, essential=True)


def _page(answer: bytes, page: int) -> str:
    pages = len(range(0, len(answer), PAGE_BYTES))
    if pages <= 1:
        return answer.decode(errors="replace") or "Nothing."
    if not 1 <= page <= pages:
        raise GitteamError(f"There are pages 1 to {pages}.")
    # A character that a page's end would cut stays whole on that page.
    cuts = (_REST_OF_CHARACTER.match(answer, n * PAGE_BYTES) for n in (page - 1, page))
    start, end = (cut.end() for cut in cuts if cut)
    return f"{answer[start:end].decode(errors='replace')}\n[page {page} of {pages}]"
