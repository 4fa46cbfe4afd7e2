"""Checks, statuses, people's reviews and thread replies, for the loopback GitHub."""

from tests.support.github_fixtures import BOT, Refusal, checked_body, require, route


def person(hub, login, permission="write"):
    """Return a comment's `user`, who has this permission."""
    hub.permissions[login] = permission
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def add_check(hub, commit, name, conclusion, log=""):
    """Add a job of GitHub Actions. With no conclusion it is still running."""
    hub.check_runs.append(
        {
            "id": next(hub.ids),
            "head_sha": commit,
            "name": name,
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "output": {"title": None, "summary": None, "text": None, "annotations_count": 0},
            "log": log,
        }
    )
    return hub.check_runs[-1]


def add_status(hub, commit, context, state, description=None):
    hub.statuses.append(
        {"sha": commit, "context": context, "state": state, "description": description}
    )


def add_line_comment(hub, number, body, user, path="README.md", line=1, **fields):
    comment = {"id": next(hub.ids), "pull": number, "user": user, "body": body}
    hub.review_comments.append({**comment, "path": path, "line": line, **fields})
    return hub.review_comments[-1]


def add_review(hub, number, body, user, state="CHANGES_REQUESTED"):
    review = {"id": next(hub.ids), "pull": number, "user": user, "body": body, "state": state}
    hub.reviews.append(review)


def _latest(items, commit_field, commit, name_field):
    return list({each[name_field]: each for each in items if each[commit_field] == commit}.values())


def _require_commit(hub, commit):
    require(commit in hub.bare.git("rev-list", "--all"), "No commit found for SHA")


@route("GET", r"commits/(\w+)/check-runs")
def _check_runs(hub, call, commit):
    _require_commit(hub, commit)
    runs = _latest(hub.check_runs, "head_sha", commit, "name")
    shown = [{name: value for name, value in run.items() if name != "log"} for run in runs]
    status, page, headers = hub.page(call, shown)
    return status, {"total_count": len(runs), "check_runs": page}, headers


@route("GET", r"commits/(\w+)/status")
def _combined_status(hub, call, commit):
    _require_commit(hub, commit)
    statuses = _latest(hub.statuses, "sha", commit, "context")
    states = {each["state"] for each in statuses}
    state = "success" if states == {"success"} else "pending"
    state = "failure" if states & {"failure", "error"} else state
    status, page, headers = hub.page(call, statuses)
    return status, {"state": state, "statuses": page}, headers


def _check_run(hub, number):
    run = next((each for each in hub.check_runs if each["id"] == int(number)), None)
    require(run, "Not Found", 404)
    return run


@route("GET", r"actions/jobs/(\d+)/logs")
def _job_log(hub, call, number):
    log = _check_run(hub, number)["log"]
    require(log, "Not Found", 404)
    hub.downloads[f"/downloads/{number}"] = log.encode()
    raise Refusal(302, "Found", {"Location": f"{hub.url}/downloads/{number}"})


@route("GET", r"check-runs/(\d+)/annotations")
def _annotations(hub, call, number):
    return _check_run(hub, number).get("annotations", [])


@route("GET", r"pulls/(\d+)/reviews")
def _reviews(hub, call, number):
    return [review for review in hub.reviews if review.get("pull") == int(number)]


@route("POST", r"pulls/(\d+)/comments/(\d+)/replies")
def _reply(hub, call, number, first_id):
    first = next((each for each in hub.review_comments if each["id"] == int(first_id)), None)
    require(first and first["pull"] == int(number), "Not Found", 404)
    require("in_reply_to_id" not in first, "Replies to replies are not supported")
    body = checked_body(call.body["body"])
    place = {"path": first["path"], "line": first.get("line"), "in_reply_to_id": first["id"]}
    return add_line_comment(hub, int(number), body, BOT, **place)
