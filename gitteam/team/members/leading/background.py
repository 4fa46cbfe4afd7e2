"""What the lead knows before it reads a file: the file tree, earlier runs, and the history."""

import asyncio
from dataclasses import dataclass
from typing import Any

from gitteam.agent.base import Note, Tool
from gitteam.board.board import Board
from gitteam.events import ChangeLanded, events_of_type
from gitteam.git.refs import commit_of
from gitteam.review.base import ReviewRequest
from gitteam.review.change.hidden import IsHidden
from gitteam.review.change.history import HistoryTools
from gitteam.team.members.leading.earlier_runs import earlier_runs
from gitteam.team.members.leading.file_tree import file_tree
from gitteam.workspace.reading.commit_files import CommitFiles

_DIFF = "What has changed on the target since this run's first change landed, that one included."


@dataclass
class LeadBackground:
    board: Board
    run_id: str
    _notes: list[Note] | None = None

    async def notes(self, files: CommitFiles, is_hidden: IsHidden) -> list[Note]:
        """Return the notes that open the lead's conversation. It gets each only once."""
        if self._notes is None:
            paths = await files.glob("**")
            tree = await asyncio.to_thread(file_tree, (p for p in paths if not is_hidden(p)))
            texts = {
                "files": f"The repository's files. Glob lists any that are left out.\n{tree}",
                "earlier": await asyncio.to_thread(
                    earlier_runs, self.board, self.run_id, files.commit
                ),
            }
            self._notes = [
                Note(name, text, quiet=True, interrupts=False)
                for name, text in texts.items()
                if text
            ]
        return self._notes

    async def tools(self, files: CommitFiles, is_hidden: IsHidden) -> list[Tool[Any]]:
        """Return the reviewer's history tools, with this run's work as the change."""
        base = await asyncio.to_thread(self._tip_before_first_landing)
        change = ReviewRequest(base=base or files.commit, head=files.commit)
        return HistoryTools(self.board.paths.repo, change, is_hidden).tools_outside_review(_DIFF)

    def _tip_before_first_landing(self) -> str | None:
        paths = self.board.paths
        for landed in events_of_type(paths.events, ChangeLanded):
            if landed.run == self.run_id:
                return commit_of(paths.repo.git, f"{landed.commit}^")
        return None
