"""Lists the hosts that a run may reach, and brings the approvals up to date as it starts."""

from gitteam.board.board import Board
from gitteam.config import Config, Detected
from gitteam.paths import TeamPaths
from gitteam.workspace.approvals.project_registries import named_hosts
from gitteam.workspace.approvals.record import ApprovalsFile
from gitteam.workspace.approvals.refusals import refused_hosts_in
from gitteam.workspace.approvals.users_files import command_digest, is_users_command, users_files
from gitteam.workspace.environment.registries import Registries


def describe_hosts(paths: TeamPaths, config: Config, target: str) -> str:
    """Describe them, a line for commands and one for set-up. This blocks."""
    if config.network or config.sandbox == "none":
        return ""
    approved, lines = ApprovalsFile.of(paths).read(), []
    if hosts := [*config.hosts, *approved.without_rejected(*approved.hosts)]:
        lines.append(f"every command: {', '.join(dict.fromkeys(hosts))}")
    if _has_setup(config):
        own = users_files(paths.repo, target)
        named = named_hosts(paths.repo, own.commit) if own else []
        known = approved.without_rejected(*named, *approved.setup_hosts, *Registries().hosts)
        names = sorted({each.removesuffix(":443") for each in known})
        later = "what your own set-up and package managers use, looked up when needed"
        if config.asks_person:
            later = "what you allow when asked"
        lines.append(f"set-up: {', '.join([*names, f'and {later}' if names else later])}")
    return "\n".join(lines)


def remember_users_command(paths: TeamPaths, config: Config) -> None:
    """Note whose the set-up command is, which cannot be told once a task has landed. It blocks."""
    if _has_setup(config) and is_users_command(paths.repo, config):
        with ApprovalsFile.of(paths).editing() as approved:
            approved.add("users_commands", command_digest(config))


def drop_old_requests(paths: TeamPaths, board: Board) -> None:
    """Keep only the requests for which a task is parked. This blocks."""
    approvals = ApprovalsFile.of(paths)
    if approvals.read().requests:
        parked = (task for task in board.tasks().values() if task.status == "parked")
        approvals.drop_requests(unless_named_in=" ".join(task.reason for task in parked))


def names_approved_host(paths: TeamPaths, text: str) -> bool:
    """Tell whether `text` quotes a refusal of a host that has been approved since. This blocks."""
    approved = ApprovalsFile.of(paths).read()
    allowed = {"set-up": approved.hosts + approved.setup_hosts, "a command": approved.hosts}
    return any(host in allowed[who] for who, host in refused_hosts_in(text))


def _has_setup(config: Config) -> bool:
    return bool(config.setup or (config.detected or Detected()).relock)
