"""Lists the steps that a project's GitHub workflows run for a push or a pull request."""

import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from gitteam.workspace.environment.detect.folder import Folder, Table, items, joined, strings, table
from gitteam.workspace.environment.detect.programs import kind_by_name, names_publishing
from gitteam.workspace.environment.detect.steps import MAY_FAIL, NOT_A_CHECK, PUBLISHES, Step

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_EXPRESSION = re.compile(r"\$\{\{\s*(matrix|env)\.([\w.-]+)\s*\}\}")
_VERSION = re.compile(r"\d+(\.[\dx]+)*|stable")
_MAX_COMBINATIONS = 12
_OTHER_SYSTEM = re.compile(r"windows|macos", re.IGNORECASE)
_OTHER_WORK = re.compile(r"bench|fuzz|codeql|scorecard", re.IGNORECASE)
_ONLY_FOR_TAGS = re.compile(r"(?<![!\w])(startsWith|contains)\(github\.(event\.)?ref,\s*'refs/tags")
_ONLY_OTHER_SYSTEM = re.compile(
    r"(os\s*==|(?<![!\w])(startsWith|contains)\([\w.]+,)\s*'(windows|macos)", re.I
)
# These only change how output looks or how packages are installed.
_UNWANTED_VARIABLE = re.compile(
    r".*(COLOR|OUTPUT_FORMAT|UNBUFFERED).*|(PIP|UV|CIBW|TOX|COVERALLS)_.*|CI|PATH|HOME"
)
_PREPARING_ACTION = re.compile(
    r"checkout|cache|set-?up|install|toolchain|artifact|harden|alls-green", re.I
)
_ACTION_COMMANDS = {
    "pre-commit/action": "pre-commit run",
    "j178/prek-action": "pre-commit run",
    "astral-sh/ruff-action": "ruff {args=check} {src=}",
    "chartboost/ruff-action": "ruff {args=check} {src=}",
    "psf/black": "black {options=--check} {src=.}",
    "isort/isort-action": "isort {configuration=--check-only} .",
    "jakebailey/pyright-action": "pyright",
    "golangci/golangci-lint-action": "golangci-lint run {args=}",
    "dominikh/staticcheck-action": "staticcheck ./...",
    "actions-rs/cargo": "cargo {command=} {args=}",
}


def jobs(top: Folder) -> Iterator[list[Step]]:
    """Yield the steps of each job, once for each entry of its matrix that changes them."""
    for file in sorted(filter(_WORKFLOW.fullmatch, top.tracked)):
        if _runs_for_changes(top.yaml(file)):
            yield from _jobs_of(file, top, callers=())


def literal_variables(*tables: object) -> tuple[tuple[str, str], ...]:
    """List the variables whose values need nothing from the CI service."""
    merged = {name: value for each in tables for name, value in table(each).items()}
    return tuple(
        (name, value)
        for name, value in merged.items()
        if isinstance(value, str) and "$" not in value
        if name.isidentifier() and not _UNWANTED_VARIABLE.fullmatch(name)
    )


def _runs_for_changes(workflow: Table) -> bool:
    triggers = table(workflow, "on") or dict.fromkeys(strings(workflow.get("on")))
    push = table(triggers, "push")
    only_tags = "tags" in push and not {"branches", "branches-ignore"} & set(push)
    types = strings(table(triggers, "pull_request").get("types")) or ["opened"]
    for_pull = "pull_request" in triggers and {"opened", "synchronize"} & set(types)
    return bool(for_pull or "merge_group" in triggers or ("push" in triggers and not only_tags))


def _jobs_of(file: str, top: Folder, callers: tuple[str, ...]) -> Iterator[list[Step]]:
    workflow = top.yaml(file)
    for name in table(workflow, "jobs"):
        job = table(workflow, "jobs", name)
        refusal = _job_refusal(f"{file.rpartition('/')[2]} {name}", job)
        called = joined("", str(job.get("uses", "")))
        if top.has(called) and not refusal and called not in callers:
            yield from _jobs_of(called, top, (*callers, called))
        elif called:
            refusal = refusal or "it is a workflow of another repository"
            yield [Step(command=called, source=file, refusal=refusal)]
        steps = [
            replace(step, source=file, refusal=refusal or step.refusal)
            for each in _with_local_actions(items(job.get("steps")), top)
            if (step := _step(table(each), name, job, workflow))
        ]
        for values in _matrix(job, steps):
            yield [_filled_in(step, values) for step in steps]


def _job_refusal(name: str, job: Table) -> str:
    checked_out = [table(step, "with").get("repository") for step in items(job.get("steps"))]
    job_name = name.partition(" ")[2]
    # The steps of a job such as `test-and-deploy` are judged one by one.
    only_publishes = names_publishing(job_name) and not re.search(r"[-_]and[-_]", job_name)
    if only_publishes or _ONLY_FOR_TAGS.search(str(job.get("if"))):
        return PUBLISHES
    if "environment" in job and kind_by_name(job_name) not in ("lint", "test"):
        return PUBLISHES
    if _OTHER_WORK.search(name):
        return NOT_A_CHECK
    if _OTHER_SYSTEM.search(str(job.get("runs-on"))):
        return "it runs on another operating system"
    if any(each and "$" not in str(each)[:1] for each in checked_out):
        return "it needs another repository"
    return MAY_FAIL if job.get("continue-on-error") == "true" else ""


def _with_local_actions(steps: list[object], top: Folder) -> Iterator[object]:
    """Replace each composite action of this repository with its own steps."""
    for step in steps:
        folder = top.at(joined("", str(table(step).get("uses", "-"))))
        action = folder.yaml("action.yml") or folder.yaml("action.yaml")
        yield from items(table(action, "runs").get("steps")) or [step]


def _step(step: Table, job_name: str, job: Table, workflow: Table) -> Step | None:
    settings = table(workflow, "defaults", "run") | table(job, "defaults", "run") | step
    label = str(step.get("name", ""))
    if not label and kind_by_name(job_name) == "lint":
        label = job_name
    command, refusal = str(step.get("run", "")), ""
    if action := str(step.get("uses", "")).partition("@")[0]:
        if _PREPARING_ACTION.search(action):
            return None
        command = _command_of_action(action, table(step, "with")) or action
        refusal = "it is a GitHub action" if command == action else ""
    elif not re.match(r"(ba)?sh\b", str(settings.get("shell", "bash"))):
        refusal = f"it is a {settings['shell']} script"
    condition = str(step.get("if", ""))
    if (names_publishing(label) and not kind_by_name(label)) or _ONLY_FOR_TAGS.search(condition):
        refusal = PUBLISHES
    elif _ONLY_OTHER_SYSTEM.search(condition) and "||" not in condition:
        refusal = "it runs on another operating system"
    elif step.get("continue-on-error") == "true" or re.search(r"(?<!!)failure\(\)", condition):
        refusal = MAY_FAIL
    return Step(
        command=command,
        label=label,
        folder=joined("", str(settings.get("working-directory", ""))),
        env=literal_variables(workflow.get("env"), job.get("env"), step.get("env")),
        refusal=refusal,
    )


def _command_of_action(action: str, inputs: Table) -> str:
    template = _ACTION_COMMANDS.get(action, "")
    return re.sub(
        r"\{(\w+)=([^{}]*)\}", lambda found: str(inputs.get(found[1], found[2])), template
    ).strip()


def _matrix(job: Table, steps: list[Step]) -> list[dict[str, str]]:
    """List the combinations of the matrix values that the steps use."""
    matrix = table(job, "strategy", "matrix")
    texts = " ".join(f"{step.command} {step.folder}" for step in steps)
    options = {}
    for key in dict.fromkeys(key for kind, key in _EXPRESSION.findall(texts) if kind == "matrix"):
        name, _, field = key.partition(".")
        listed = items(matrix.get(name)) + [
            table(row).get(name) for row in items(matrix.get("include"))
        ]
        values = strings([table(each).get(field) if field else each for each in listed])
        values = [each for each in dict.fromkeys(values) if not _OTHER_SYSTEM.search(each)]
        # One version of the language is installed here, so one of them is enough.
        if "shard" not in key and any(_VERSION.fullmatch(each) for each in values):
            this_python = f"{sys.version_info.major}.{sys.version_info.minor}"
            values = [this_python] if this_python in values else values[:1]
        if values:
            options[key] = values
    combinations = itertools.islice(itertools.product(*options.values()), _MAX_COMBINATIONS)
    return [dict(zip(options, each, strict=True)) for each in combinations]


def _filled_in(step: Step, matrix: dict[str, str]) -> Step:
    def fill(text: str) -> str:
        known = {"matrix": matrix, "env": dict(step.env)}
        return _EXPRESSION.sub(lambda found: known[found[1]].get(found[2], found[0]), text)

    return replace(step, command=fill(step.command), folder=joined("", fill(step.folder)))
