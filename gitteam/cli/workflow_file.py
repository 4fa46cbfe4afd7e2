"""Fills in the workflow that `gitteam init --github` writes."""

import json
import re
from importlib import metadata
from urllib.parse import urlsplit

from gitteam.paths import template

PLACEHOLDER = "OWNER/gitteam@main"


def workflow_text() -> str:
    lines = template("workflow.yml").read_text("utf-8").splitlines(keepends=True)
    if not (source := installed_from()):
        return "".join(lines)
    kept = (line for line in lines if not (line.startswith("#") and PLACEHOLDER in line))
    return "".join(kept).replace(PLACEHOLDER, source)


def installed_from() -> str | None:
    """Return `owner/name@commit`, if the installer recorded a git address on a GitHub host."""
    try:
        record = json.loads(metadata.distribution("gitteam").read_text("direct_url.json") or "")
        url, commit = urlsplit(record["url"]), record["vcs_info"]["commit_id"]
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return None
    # Only the path is used, since the address may hold a login.
    source = f"{url.path.strip('/').removesuffix('.git')}@{commit}"
    # On another host, the same name on GitHub could be a stranger's.
    is_github = re.search(r"github|\.ghe\.com$", url.hostname or "")
    is_whole = re.fullmatch(r"[\w.-]+/[\w.-]+@[0-9a-f]{40,64}", source)
    return source if is_github and is_whole and not record.get("subdirectory") else None
