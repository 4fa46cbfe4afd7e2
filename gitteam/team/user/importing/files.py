"""Tells which kind each file is, and reads its tasks."""

from collections.abc import Callable, Mapping

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.team.user.importing.backlog import BacklogFile, add_backlog_files
from gitteam.team.user.importing.base import Import, check_limit
from gitteam.team.user.importing.checklist import Item, read_items
from gitteam.team.user.importing.plan import Plan, is_plan
from gitteam.text import one_line

MAX_LINES = 500_000


def read_tasks(
    texts: Mapping[str, str], new_id: Callable[[], str], is_on_board: Callable[[str], bool]
) -> Import:
    """Read the open work in `texts`, which holds each file's text by its name."""
    check_limit(sum(text.count("\n") for text in texts.values()), MAX_LINES, "lines")
    result, backlog = Import(), []
    for file, text in texts.items():
        if backlog_file := BacklogFile.read(text):
            backlog.append(backlog_file)
            continue
        items = read_items(text)
        if all(item.done for item in items):
            raise GitteamError(f"{file} has no open items.", "Write each as a line `- [ ] title`.")
        if is_plan(items):
            Plan(file, text, items, new_id).add_to(result)
        else:
            _add_checklist(items, new_id, result)
    add_backlog_files(backlog, is_on_board, result)
    return result


def _add_checklist(items: list[Item], new_id: Callable[[], str], result: Import) -> None:
    for item in items:
        if not item.mark:
            result.add(Task(id=new_id(), title=item.title, body=item.body))
        elif not item.done:
            # Outside a plan, the same mark means "started" to one tool and "dropped" to another.
            result.notices.append(
                f"Skipped `{one_line(item.title)}`: its box holds `{one_line(item.mark)}`. "
                "Empty the box to import it."
            )
