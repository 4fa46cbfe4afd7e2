"""Issues, and pull requests that follow their branches, for the loopback GitHub."""

import pytest

from tests.support.github_fixtures import REPOSITORY, checked_body, require, route
from tests.support.project import Project


@pytest.fixture
def protected(github, git_hook):
    """A GitHub whose main branch takes no push, and which allows no force or deletion."""
    git_hook(github.bare.root, "update", '[ "$1" != refs/heads/main ] || { echo GH006; exit 1; }')
    github.bare.git("config", "receive.denyNonFastForwards", "true")
    github.bare.git("config", "receive.denyDeletes", "true")
    return github


def merge(hub, number, method="squash", delete_branch=False):
    """Merge as GitHub's button does. A squash keeps nothing of the commits' messages."""
    with hub.lock:
        pull, git = _refreshed(hub, hub.pull(number)), hub.bare.git
        assert pull["state"] == "open"
        base, head = pull["base"]["ref"], pull["head"]["sha"]
        if method == "rebase":
            merged = _rebased(hub, base, head)
        else:
            parents = ["-p", base, *(["-p", head] if method == "merge" else [])]
            tree = git("merge-tree", "--write-tree", base, head)
            merged = git("commit-tree", tree, *parents, "-m", f"#{number}")
        git("update-ref", f"refs/heads/{base}", merged)
        pull.update(state="closed", merged=True, merged_at="2030-01-01T00:00:00Z")
        hub.queued.discard(number)
        if delete_branch:
            for other in hub.pulls.values():  # The button moves them; a plain deletion does not.
                if other["state"] == "open" and other["base"]["ref"] == pull["head"]["ref"]:
                    other["base"]["ref"] = base
            git("branch", "-D", pull["head"]["ref"])


def _rebased(hub, base, head):
    folder = hub.bare.root.with_name(f"rebase-{next(hub.ids)}")
    hub.bare.git("worktree", "add", "-q", "--detach", str(folder), head)
    copy = Project(folder)
    copy.git("-c", "user.name=GitHub", "rebase", "-q", "--force-rebase", base)
    return copy.git("rev-parse", "HEAD")


def enqueue(hub, number):
    """Put a pull request in the merge queue, where its branch takes no push."""
    hub.queued.add(number)
    hook, ref = (
        hub.bare.root / "hooks/pre-receive",
        f"refs/heads/{hub.pulls[number]['head']['ref']}",
    )
    refusal = "GH006: A pull request for this branch has been added to a merge queue."
    hook.write_text(f"#!/bin/sh\n! grep -q ' {ref}$' || {{ echo '{refusal}'; exit 1; }}\n")
    hook.chmod(0o755)


def head_of(hub, number):
    with hub.lock:
        return _refreshed(hub, hub.pull(number))["head"]["sha"]


def push_as_colleague(hub, clone, number, files):
    clone.git("fetch", "-q")
    clone.git("switch", "-q", hub.pulls[number]["head"]["ref"])
    clone.commit(files)
    clone.git("push", "-q")
    return head_of(hub, number)


def close(hub, number):
    _refreshed(hub, hub.pull(number))["state"] = "closed"


def add_issue(hub, number, title, labels=(), **fields):
    vars(hub).setdefault("issues", {})[number] = {
        "number": number,
        "title": title,
        "body": None,
        "state": "open",
        "labels": [{"name": name} for name in labels],
        "repository_url": f"{hub.api_url}/repos/{REPOSITORY}",
        "html_url": f"{hub.url}/{REPOSITORY}/issues/{number}",
        **fields,
    }


def _tip(hub, branch):
    return hub.bare.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")


def _refreshed(hub, pull):
    """An open request moves with its branch, and closes when that or its base is deleted."""
    if pull["state"] == "open":
        if (tip := _tip(hub, pull["head"]["ref"])) and _tip(hub, pull["base"]["ref"]):
            pull["head"]["sha"] = tip
            hub.bare.git("update-ref", f"refs/pull/{pull['number']}/head", tip)
        else:
            pull["state"] = "closed"
    return pull


def _text(call):
    require(0 < len(call.body["title"]) <= 256, "Title is missing or too long")
    return {"title": call.body["title"], "body": checked_body(call.body["body"])}


@route("GET", "pulls")
def _pulls(hub, call):
    owner, _, branch = call.query.get("head", "").rpartition(":")
    # Like GitHub, it ignores a head that lacks its owner, and lists no `merged` field.
    return [
        {name: value for name, value in pull.items() if name != "merged"}
        for pull in reversed(hub.pulls.values())
        if not owner or (owner, branch) == (REPOSITORY.split("/")[0], pull["head"]["ref"])
        if call.query.get("state", "open") in ("all", _refreshed(hub, pull)["state"])
    ]


@route("POST", "pulls")
def _open(hub, call):
    head, base = call.body["head"], call.body["base"]
    require(_tip(hub, head) and _tip(hub, base), "Validation Failed: head or base is invalid")
    require(hub.bare.git("rev-list", f"{base}..{head}"), f"No commits between {base} and {head}")
    open_pulls = (p for p in hub.pulls.values() if _refreshed(hub, p)["state"] == "open")
    require(all(p["head"]["ref"] != head for p in open_pulls), "A pull request already exists")
    number = len(hub.pulls) + 1
    hub.pulls[number] = {
        "number": number,
        "state": "open",
        "merged": False,
        "merged_at": None,
        **_text(call),
        "html_url": f"{hub.url}/{REPOSITORY}/pull/{number}",
        "head": {"ref": head},
        "base": {"ref": base},
    }
    return _refreshed(hub, hub.pulls[number])


@route("GET", r"pulls/(\d+)")
def _pull(hub, call, number):
    pull = hub.pull(number)
    # Those of `hub.open_pull` have no branch on the remote.
    return _refreshed(hub, pull) if "merged_at" in pull else pull


@route("PATCH", r"pulls/(\d+)")
def _update(hub, call, number):
    pull = _refreshed(hub, hub.pull(number))
    if base := call.body.get("base"):
        require(pull["state"] == "open", "Cannot change the base branch of a closed pull request")
        require(_tip(hub, base), "Proposed base branch was not found")
        new_commits = hub.bare.git("rev-list", f"{base}..{pull['head']['sha']}")
        require(new_commits, "There are no new commits between the base and the head")
        pull["base"]["ref"] = base
    pull.update(_text(call))
    return pull


@route("GET", r"issues/(\d+)")
def _issue(hub, call, number):
    require(int(number) in hub.issues, "Not Found", 404)
    return hub.issues[int(number)]


@route("GET", "issues")
def _issues(hub, call):
    wanted = set(call.query["labels"].split(","))
    return [
        issue
        for _, issue in sorted(hub.issues.items(), reverse=call.query.get("direction") != "asc")
        if issue["state"] == call.query.get("state", "open")
        if wanted <= {label["name"] for label in issue["labels"]}
    ]
