"""Lists the steps of the jobs in a project's .gitlab-ci.yml."""

from collections.abc import Iterator

from gitteam.workspace.environment.detect.folder import Folder, Table, items, strings, table
from gitteam.workspace.environment.detect.github import literal_variables
from gitteam.workspace.environment.detect.programs import names_publishing
from gitteam.workspace.environment.detect.steps import MAY_FAIL, PUBLISHES, Step

_FILE = ".gitlab-ci.yml"


def jobs(top: Folder) -> Iterator[list[Step]]:
    pipeline = top.yaml(_FILE)
    for name in pipeline:
        job = _with_inherited(table(pipeline, name), pipeline)
        if name.startswith(".") or "script" not in job or job.get("when") == "manual":
            continue
        refusal = MAY_FAIL if job.get("allow_failure") == "true" else ""
        if (
            "environment" in job
            or name == "pages"
            or names_publishing(f"{name} {job.get('stage')}")
        ):
            refusal = PUBLISHES
        env = literal_variables(pipeline.get("variables"), job.get("variables"))
        before = (pipeline | table(pipeline, "default") | job).get("before_script")
        # All lines of a job run in one shell, so a `cd` lasts.
        lines = [line for each in items(before) + items(job["script"]) for line in strings(each)]
        yield [Step(command="\n".join(lines), source=_FILE, label=name, env=env, refusal=refusal)]


def _with_inherited(job: Table, pipeline: Table) -> Table:
    inherited: Table = {}
    for parent in [*items(job.get("<<")), *(pipeline.get(n) for n in strings(job.get("extends")))]:
        inherited |= table(parent)
    return inherited | job
