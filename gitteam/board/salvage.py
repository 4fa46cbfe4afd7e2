"""Rebuilds a damaged board from the newest version of each file that git can still read."""

from bisect import bisect_left
from contextlib import suppress

from gitteam.board import taskfile
from gitteam.board.tip import BoardBranch
from gitteam.errors import Damaged
from gitteam.git import integrity
from gitteam.git.object_reader import ObjectReader, StoredObject, tree_children
from gitteam.paths import TeamPaths


class Salvage:
    """The caller holds the board's lock, and has moved corrupt objects out of the way."""

    def __init__(self, paths: TeamPaths) -> None:
        self._git, self._git_dir = paths.repo.git, paths.repo.common_dir
        self._branch = BoardBranch(paths)
        self._reader = ObjectReader(self._git)
        self._commits = self._known_commits()
        self._files: dict[str, bytes | None] = {}
        self._report: list[str] = []

    def run(self) -> list[str]:
        """Point the branch at a board that can be read whole, and say what was lost."""
        whole = self._newest_whole_commit()
        if whole and whole == self._commits[0]:
            self._set_tip(whole)
            return [f"The board is back at its last commit, {whole[:12]}. Nothing was lost."]
        self._collect("", self._newest_readable(""))
        self._report_lost_tasks()
        files = {**dict.fromkeys(self._branch.changes(None, whole)), **self._files}
        parents = [whole] if whole else []
        self._set_tip(self._branch.commit_detached(parents, files, "Repair the board", "gitteam"))
        history = f"Its history after {whole[:12]}" if whole else "Its history"
        losses = self._report or ["No task or note has lost anything."]
        return [f"The board is rebuilt. {history} is now one commit.", *losses]

    def _known_commits(self) -> list[str]:
        """List the board's commits, newest first, whether or not they can be read."""
        commits = integrity.logged_ids(self._git_dir, self._branch.ref)
        if (recorded := self._branch.recorded_commit()) and recorded not in commits:
            commits.insert(0, recorded)
        with suppress(Damaged):
            commits[:0] = filter(None, [self._branch.tip()])
        readable = next(filter(self._reader.read, commits), None)
        older = integrity.readable_ancestors(self._git, readable) if readable else []
        return list(dict.fromkeys([*commits, *older]))

    def _newest_whole_commit(self) -> str | None:
        def is_whole(commit: str) -> bool:
            return integrity.is_whole(self._git, commit)

        if self._commits and is_whole(self._commits[0]):
            return self._commits[0]
        # A lost object spoils every commit from its first use on, so the whole ones come last.
        start = bisect_left(self._commits, True, key=is_whole)
        return next(filter(is_whole, self._commits[start:]), None)

    def _collect(self, path: str, found: StoredObject | None) -> None:
        if found and found.kind == "blob":
            self._files[path] = found.content
        elif found:
            for name, entry in tree_children(found).items():
                child = f"{path}/{name}".removeprefix("/")
                self._collect(child, self._reader.read(entry.id) or self._newest_readable(child))

    def _newest_readable(self, path: str) -> StoredObject | None:
        for commit in self._commits:
            root = self._branch.recorded_tree(commit) or commit
            if found := self._reader.read(f"{root}:{path}"):
                if commit != self._commits[0]:
                    self._report.append(
                        f"{path or 'Every file'} is back as it was in {commit[:12]}. "
                        "Later changes to it are lost."
                    )
                return found
        self._report.append(f"{path or 'Every file'} is lost: no version of it can be read.")
        return None

    def _report_lost_tasks(self) -> None:
        """Name the tasks that were in a lost folder, from the commits that added them."""
        for commit in filter(None, map(self._reader.read, self._commits)):
            message = commit.content.partition(b"\n\n")[2].decode(errors="replace")
            subject, *listed = message.strip().splitlines() or [""]
            if not subject.startswith("Add "):
                continue
            for task_id in filter(taskfile.is_id, listed or [subject.removeprefix("Add ")]):
                if taskfile.path_of(task_id) not in self._files:
                    self._report.append(f"Task {task_id} is lost. Add it again.")

    def _set_tip(self, commit: str) -> None:
        integrity.replace_ref(self._git, self._git_dir, self._branch.ref, commit)
        self._branch.record(commit)
