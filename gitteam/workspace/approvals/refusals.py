"""Words what a workspace was refused, for the model and for the person."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gitteam.config import CONFIG_FILE
from gitteam.workspace.approvals.record import HOST_PREFIX, SETUP_PREFIX
from gitteam.workspace.base import CommandResult, Refusal

IMAGE_SUBJECT = "image "
_WITHHELD = "gitteam withheld `setup_env` and `setup_read`"
_LINE = re.compile(rf"^(?:gitteam refused (?:set-up|a command) |{_WITHHELD}).*", re.MULTILINE)


def host_refusal(
    entry: str, *, private: bool, setup: bool = False, open_to_setup: bool = False
) -> Refusal:
    name, who = HOST_PREFIX + entry, "set-up" if setup else "a command"
    where = ", which is at a private address" if private else ""
    text = f"gitteam refused {who} the host {entry}{where}."
    line = f'`hosts = ["{entry}"]` in {CONFIG_FILE}'
    if open_to_setup:
        text += f" Only set-up may reach it, so install through Setup. {line} would grant it."
        return Refusal(name=name, scope="", subject=entry, text=text)
    text += f" The person can grant it with {line}, or with `gitteam approve {name}`."
    scope = "setup_hosts" if setup else "hosts"
    return Refusal(name=name, scope=scope, subject=entry, text=text, private=private)


def credentials_refusal(digest: str, tree: str, trusted_tree: str) -> Refusal:
    name = SETUP_PREFIX + tree[:12]
    command = f"git diff {trusted_tree[:12]}" if trusted_tree else "git ls-tree -r"
    text = (
        f"{_WITHHELD} from set-up, because it could run files that an agent wrote. The person "
        f"can read those with `{command} {tree[:12]}`, and allow it with `gitteam approve {name}`."
    )
    return Refusal(name=name, scope="setups", subject=f"{digest} {tree}", text=text)


def image_refusal(commit: str, trusted: str) -> Refusal:
    name = SETUP_PREFIX + commit[:12]
    text = (
        "gitteam builds the Docker image without what agents have changed, because a build can "
        f"reach any host. Read that with `git diff {trusted[:12]} {commit[:12]}`. After "
        f"`gitteam approve {name}`, the next start builds it."
    )
    return Refusal(name=name, scope="setups", subject=IMAGE_SUBJECT + commit, text=text)


def with_refusals(result: CommandResult, refusals: Sequence[Refusal]) -> CommandResult:
    """Add the refusals to the output, since many programs hide the proxy's answer."""
    if not refusals:
        return result
    output = "\n".join([result.output.rstrip(), *(each.text for each in refusals)]).lstrip("\n")
    return replace(result, output=output, refusals=(*result.refusals, *refusals))


def refusals_in(output: str) -> list[str]:
    """Find the lines that `with_refusals` added."""
    return _LINE.findall(output)


def refused_hosts_in(text: str) -> list[tuple[str, str]]:
    """Find who was refused which host, also where those lines have been joined."""
    return re.findall(r"gitteam refused (set-up|a command) the host (\S+)[.,] ", text)
