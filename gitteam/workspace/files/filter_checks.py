"""Finds out, before any work starts, whether the user's filters can run. All calls block."""

from gitteam.git import index
from gitteam.git.driver_commands import missing_program
from gitteam.git.objects import tree_paths
from gitteam.git.repo import Repo
from gitteam.workspace.files.conversion import drivers_in_use


def check_filters(repo: Repo, commit: str) -> list[str]:
    """Raise if a filter fails on a file that has it. Return warnings about the other drivers."""
    git = repo.tree_git_for(commit)
    filters = index.filters_of(git, tree_paths(git, commit, "."))
    samples = {its_filter: name for name, its_filter in filters.items()}
    warnings = []
    for driver in drivers_in_use(repo, repo.drivers, commit):
        if driver.section == "filter" and (name := samples.get(driver.name)):
            index.blob_id_as_added(git, name, index.as_checked_out(git, commit, name))
        elif program := missing_program(driver.commands.values(), repo.root):
            warnings.append(
                f"The git {driver.title} runs `{program}`, which is not installed. "
                "A change that needs it cannot land."
            )
    return warnings
