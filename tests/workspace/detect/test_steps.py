"""Which steps of a workflow or a task runner the gate runs, and which it lists instead."""

import json
import random
import textwrap
from pathlib import Path

import pytest

from gitteam.git.project_files import CheckoutFiles
from gitteam.workspace.environment.detect.folder import Folder
from gitteam.workspace.environment.detect.guesses import Guesses
from gitteam.workspace.environment.detect.plan import Failure, make_plan

WORKFLOW = ".github/workflows/ci.yml"
PYTHON = {"pyproject.toml": "[project]\nname = 'a'\n", "tests/test_a.py": ""}
PYTEST = ".venv/bin/python -m pytest"


def guesses_for(files):
    texts = {name: textwrap.dedent(text) for name, text in files.items()}
    return Guesses.find(
        Folder(CheckoutFiles(Path("/no/such/folder")), frozenset(files), "", texts), ""
    )


def plan_for(files, failures=None, own_ci=None):
    return make_plan(guesses_for(files), failures or {}, own_ci)


def commands(plan):
    return [step.line for step in plan.steps]


def workflow(*steps, on="push", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {WORKFLOW: json.dumps({"on": on, "jobs": {"main": {"steps": steps, **job}}})}


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


def test_a_workflows_checks_are_run_with_what_it_installs():
    script = "pip install -U pip 'mypy==1.9' -r lint.txt\n"
    script += "echo checking\nmypy a  # types\ncd sub && ruff check ."
    plan = plan_for(PYTHON | {"lint.txt": "ruff"} | workflow(script, "pytest -q | tee log"))
    assert commands(plan) == ["mypy a", "(cd ./sub && ruff check .)", "pytest -q"]
    assert plan.setup.additions[0].endswith("install -q -r lint.txt mypy==1.9")
    assert plan.left_out == ()


def test_a_matrix_gives_each_task_once_whatever_the_versions():
    matrix = {"task": ["lint", "test"], "node": [18, 20], "os": ["ubuntu", "windows"]}
    files = workflow("yarn ${{ matrix.task }}", strategy={"matrix": matrix})
    plan = plan_for(files | package(lint="eslint .", test="jest"))
    assert commands(plan) == ["npm run lint", "npm run test"]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("twine upload dist/*", "publishes"),
        ({"name": "Test the upload", "run": "npm publish"}, "publishes"),
        ("make verify", "publishes"),
        ({"name": "Lint", "run": "./scripts/check.sh"}, "publishes"),
        ("black .", "rewrites"),
        ("ruff check --fix .", "rewrites"),
        ("make style", "rewrites"),
        ({"name": "Lint", "run": "mdformat ."}, "rewrites"),
        ("mypy a || true", "ignores its result"),
        ({"run": "mypy a", "continue-on-error": True}, "ignores its result"),
        ({"run": "mypy a", "if": "runner.os == 'Windows'"}, "another operating system"),
        ("mypy ${{ secrets.FOLDER }}", "only its own runner knows"),
        ("pytest -q | cat", "longer shell script"),
        ("sphinx-build docs out", "not a lint, type or test step"),
        ({"uses": "some/scanner@v1"}, "GitHub action"),
    ],
)
def test_a_step_that_must_not_run_is_listed(step, reason):
    scripts = {
        "Makefile": "verify: push\n\t./look\npush:\n\tgit push\nF = black\nstyle:\n\t$(F) .\n",
        "scripts/check.sh": "if true; then\n  aws s3 sync . s3://a\nfi\n",
    }
    plan = plan_for(PYTHON | scripts | workflow(step))
    assert commands(plan) == [PYTEST]
    [line] = plan.left_out
    assert reason in line and WORKFLOW in line


@pytest.mark.parametrize(
    "files",
    [
        workflow("mypy a", on={"push": {"tags": ["v*"]}}),
        workflow("mypy a", on=["release", "schedule"]),
        workflow("mypy a", environment="production"),
    ],
)
def test_a_job_for_releases_is_not_run(files):
    assert commands(plan_for(PYTHON | files)) == [PYTEST]


def test_a_linter_sees_the_builds_output_only_if_it_does_in_the_project():
    scripts = package(build="tsc", lint="eslint .", typecheck="tsc --noEmit")
    in_order = ["npm run lint", "npm run build", "npm run typecheck"]
    assert commands(plan_for(scripts)) == in_order
    assert commands(plan_for(scripts | workflow("npm run build", "npm run lint")))[0] == in_order[1]


def test_the_safe_part_of_a_script_is_kept():
    plan = plan_for(package(test="jest && codecov", lint="eslint --fix . && tsc --noEmit"))
    assert commands(plan) == ["tsc --noEmit", "jest"]


def test_a_shell_block_that_lints_is_run_whole():
    script = 'bad=$(gofmt -l .)\nif [ -n "$bad" ]; then\n  exit 1\nfi'
    assert commands(plan_for({"go.mod": ""} | workflow(script))) == [
        f"bash -ec '{script}'",
        "go test ./...",
    ]


RUNNERS = {
    "tox.ini": """
        [tox]
        envlist = py{38,39}-{new,old}, types, docs
        [base]
        deps = six
        [testenv]
        deps = {[base]deps}
            old: ancient
        commands = pytest {posargs:tests}
        [testenv:types]
        deps = mypy==1.9
        commands = mypy {toxinidir}/a
        [testenv:release]
        commands = pytest --smoke
    """,
    "tox.toml": """
        env_list = ["3.9", "types"]
        [env_run_base]
        deps = ["six"]
        commands = [["pytest", { replace = "posargs", default = ["tests"], extend = true }]]
        [env.types]
        deps = ["mypy==1.9"]
        commands = [["mypy", "{tox_root}/a"]]
    """,
    "noxfile.py": """
        FOLDERS = ["./a"]
        @nox.session(python=["3.9"])
        def tests(session):
            session.install(".", "six")
            session.run("pytest", *(session.posargs or ["tests"]))
        @nox.session(name="types")
        def other(session):
            session.install("mypy==1.9")
            session.run("mypy", *FOLDERS, *session.posargs)
    """,
    "hatch.toml": """
        [envs.default]
        dependencies = ["six"]
        scripts.test = "pytest {args:tests}"
        [envs.lint]
        detached = true
        dependencies = ["mypy==1.9"]
        scripts = { types = "mypy {root}/a", fmt = "black .", all = ["types", "- flake8"] }
    """,
}


@pytest.mark.parametrize("name", RUNNERS)
def test_a_task_runners_commands_are_run_without_it(name):
    plan = plan_for(PYTHON | {name: RUNNERS[name]})
    assert commands(plan) == ["mypy ./a", "pytest tests"]
    assert [each.rpartition("-q ")[2] for each in plan.setup.additions] == ["mypy==1.9", "six"]


def test_a_tool_comes_from_the_group_that_declares_it():
    pyproject = "[project]\n[dependency-groups]\ntyping = ['mypy']\ndocs = ['sphinx']"
    plan = plan_for({"pyproject.toml": pyproject, "uv.lock": ""} | workflow("uv run mypy a/*.py"))
    assert commands(plan) == ["mypy a/*.py"]
    assert plan.setup.additions == ["uv sync --locked --group typing --inexact"]


def test_known_hooks_check_at_their_pinned_versions():
    hooks = """
        repos:
        - repo: https://example.invalid/ruff-pre-commit
          rev: 76e47323a83cd9795e4ff9a1de1c0d2eef610f17  # frozen: v0.11.11
          hooks: [{id: ruff, args: [--fix], exclude: ^old/}, {id: ruff-format, stages: [manual]}]
        - repo: https://example.invalid/others
          rev: v1.0
          hooks: [{id: check-yaml}]
        - repo: local
          hooks: [{id: black, entry: black a, language: system, pass_filenames: false}]
    """
    files = {".pre-commit-config.yaml": hooks} | workflow({"uses": "pre-commit/action@v3"})
    plan = plan_for(PYTHON | files)
    assert commands(plan)[:2] == [
        "git ls-files -z '*.py' '*.pyi' | grep -zvE '^old/' | "
        "xargs -0 .venv/pre-commit/bin/ruff check --force-exclude --no-fix",
        "black a --check",
    ]
    assert plan.setup.line.endswith("ruff==0.11.11")
    assert "check-yaml" in plan.left_out[0]


def test_gitlabs_jobs_are_read():
    pipeline = """
        .python: &python
          before_script: [pip install mypy==1.9]
        types: {<<: *python, script: [mypy a]}
        smoke: {stage: deploy, script: [pytest smoke]}
    """
    plan = plan_for(PYTHON | {".gitlab-ci.yml": pipeline})
    assert commands(plan) == ["mypy a", PYTEST]
    assert "mypy==1.9" in plan.setup.line and "publishes" in plan.left_out[0]


def test_the_file_of_another_ci_service_is_listed():
    [line] = plan_for(PYTHON | {".circleci/config.yml": ""}).left_out
    assert line.startswith("`.circleci/config.yml`: gitteam does not read")


def test_steps_that_the_persons_own_command_lacks_are_listed():
    files = package(lint="eslint .", test="jest") | workflow("npm run lint", "npm test")
    assert plan_for(files, own_ci="npx jest").left_out == (
        f"`npm run lint` ({WORKFLOW}): it is not part of `ci`",
    )


def test_failing_tests_stay_in_unless_other_tests_pass():
    files = PYTHON | {"Makefile": "test:\n\tpytest\nlint:\n\tflake8 a\n"}
    wrong, red = Failure("wrong"), Failure("red", is_red=True)
    assert commands(plan_for(files, {"make test": wrong})) == ["make lint", PYTEST]
    assert commands(plan_for(files, {"make test": wrong, PYTEST: red})) == ["make lint", PYTEST]
    assert commands(plan_for(files, {"make test": red, PYTEST: red})) == ["make lint", "make test"]


def test_a_target_that_fails_as_a_whole_makes_way_for_its_linters():
    files = PYTHON | {"Makefile": "lint:\n\tuv run ruff check a\n\t@shellcheck *.sh\n"}
    assert commands(plan_for(files)) == ["make lint", PYTEST]
    failures = dict.fromkeys(["make lint", "shellcheck *.sh"], Failure("not installed"))
    assert commands(plan_for(files, failures)) == ["ruff check a", PYTEST]


@pytest.mark.parametrize(("target", "recipe"), [("ci", "./style.sh"), ("test", "flake8 a")])
def test_a_target_that_may_run_no_test_does_not_replace_the_tests(target, recipe):
    plan = plan_for(PYTHON | {"Makefile": f"{target}:\n\t{recipe}\n"})
    assert set(commands(plan)) == {f"make {target}", PYTEST}


def test_tests_that_a_development_package_breaks_get_an_environment_of_their_own():
    files = PYTHON | {"requirements-dev.txt": "pytest-flake8", "tox.ini": "[testenv]\ndeps = six"}
    plan = plan_for(files, {PYTEST: Failure("a plugin does not load")})
    assert commands(plan) == [".venv/tests/bin/python -m pytest"]
    assert plan.setup.additions[-1].endswith("install -q -e . six pytest")


def test_no_damaged_file_stops_detection():
    seed = random.Random(1)
    files = PYTHON | RUNNERS | package(test="jest") | {"Makefile": "test: a\n\ttox -e types\n"}
    files |= workflow("tox", "nox -s types", "hatch run lint:all", "make test", "npm test")
    for _ in range(60):
        name = seed.choice(sorted(files))
        start = seed.randrange(len(files[name]) + 1)
        junk = seed.choice(["", "{", "'", "$(", "[]", "1", "\n", "\0", "${{", "null", "&&"])
        damaged = files[name][:start] + junk + files[name][start + seed.randrange(12) :]
        assert plan_for(files | {name: damaged}).steps[-1].kind == "test"
