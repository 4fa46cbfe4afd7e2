import json
import subprocess

import pytest

from gitteam.config import Config
from gitteam.workspace.environment.detect.choice import with_detected

PYTEST_LOCK = '[[package]]\nname = "pytest"\n'
PIP = "python3 -m venv .venv && .venv/bin/python -m pip install -q"


def package(**scripts):
    return json.dumps({"scripts": scripts})


PROJECTS = {
    "nothing": ({"notes.txt": ""}, "", None),
    "make": ({"Makefile": "X := 1\nall check: x\n\ttrue\ntest := no\n"}, "", "make check"),
    "uv": (
        {
            "pyproject.toml": "[project.optional-dependencies]\ntest = []\ngpu = []\n",
            "uv.lock": PYTEST_LOCK,
            "tests/test_a.py": "",
        },
        "uv sync --locked --extra test",
        ".venv/bin/python -m pytest",
    ),
    "uv workspace without pytest": (
        {
            "pyproject.toml": "[tool.uv.workspace]\nmembers = []",
            "uv.lock": "",
            "tests/test_a.py": "",
        },
        "uv sync --locked --all-packages",
        ".venv/bin/python -m unittest discover -s tests",
    ),
    "pip, saved on Windows": (
        {
            "pyproject.toml": '\ufeff[project]\r\nname = "a"\r\n',
            "requirements-dev.txt": "",
            "a_test.py": "",
        },
        f"{PIP} -r requirements-dev.txt -e . pytest",
        ".venv/bin/python -m pytest",
    ),
    "make over a language": (
        {"requirements.txt": "", "test_a.py": "", "Makefile": "test:\n\tpytest\n"},
        f"{PIP} -r requirements.txt pytest",
        "make test",
    ),
    "python without a manifest": ({"test_a.py": ""}, "", "python3 -m pytest"),
    "npm": (
        {"package.json": package(test="jest", build="tsc"), "package-lock.json": ""},
        "npm ci",
        "npm run build && npm run test",
    ),
    "npm's placeholder": (
        {"package.json": package(test='echo "Error: no test specified" && exit 1')},
        "npm install --no-package-lock",
        None,
    ),
    "broken manifest": (
        {"package.json": "[", "package-lock.json": ""},
        "npm ci",
        None,
    ),
    "pnpm workspace": (
        {
            "package.json": "{}",
            "pnpm-lock.yaml": "",
            "pnpm-workspace.yaml": "",
            "packages/a/package.json": package(build="tsc"),
            "packages/b/package.json": package(test="vitest"),
        },
        "pnpm install --frozen-lockfile",
        "pnpm -r run build && pnpm -r run test",
    ),
    "cargo workspace": (
        {"Cargo.toml": "", "Cargo.lock": "", "crates/a/Cargo.toml": ""},
        "cargo fetch --locked",
        "cargo test --workspace --locked",
    ),
    "a lone test.py": (
        {"setup.py": "", "a.py": "", "test.py": ""},
        f"{PIP} -e . pytest",
        ".venv/bin/python -m pytest test.py",
    ),
    "extras in setup.py": (
        {"setup.py": "setup(extras_require={'test': ['six'], 'gpu': []})", "test_a.py": ""},
        f"{PIP} -e '.[test]' pytest",
        ".venv/bin/python -m pytest",
    ),
    "extras in setup.cfg": (
        {"setup.py": "", "setup.cfg": "[options.extras_require]\ntests = six", "test_a.py": ""},
        f"{PIP} -e '.[tests]' pytest",
        ".venv/bin/python -m pytest",
    ),
    "dependencies in a hatch environment": (
        {
            "pyproject.toml": "[project]\nname='a'\n[tool.hatch.envs.test]\ndependencies=['six>1']",
            "test_a.py": "",
        },
        f"{PIP} -e . pytest && .venv/bin/python -m pip install -q 'six>1'",
        ".venv/bin/python -m pytest",
    ),
    "make check adds to the tests": (
        {"package.json": package(test="jest"), "Makefile": "check:\n\t./style\n"},
        "npm install --no-package-lock",
        "make check && npm run test",
    ),
    "a test target with another name": (
        {"Makefile": "check:\n\t./style\nrun-tests:\n\t./run\n"},
        "",
        "make check && make run-tests",
    ),
    "the only Makefile is in a folder": (
        {"server/Makefile": "test:\n\t./run\n", "docs/Makefile": "check:\n\t./links\n"},
        "",
        "(cd ./server && make test)",
    ),
    "three folders down": (
        {"a/b/c/go.mod": ""},
        "(cd ./a/b/c && go mod download)",
        "(cd ./a/b/c && go test ./...)",
    ),
    "two projects, and an example": (
        {"my api/go.mod": "", "web/package.json": package(test="x"), "examples/a/go.mod": ""},
        "(cd './my api' && go mod download) && (cd ./web && npm install --no-package-lock)",
        "(cd './my api' && go test ./...) && (cd ./web && npm run test)",
    ),
}


@pytest.fixture
def installed(monkeypatch):
    """These are the programs that detection finds on this machine."""
    programs = {"uv", "pnpm", "pytest"}
    monkeypatch.setattr("shutil.which", lambda name: name if name in programs else None)
    return programs


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(("files", "setup", "ci"), PROJECTS.values(), ids=PROJECTS)
def test_set_up_and_ci_come_from_the_tracked_files(project, files, setup, ci):
    project.commit(files)
    project.write({"scratch/go.mod": ""})
    config = with_detected(Config(), project.paths)
    assert (config.setup, config.ci) == (setup, ci)


def test_what_the_user_set_is_kept(project):
    project.commit({"go.mod": ""})
    assert with_detected(Config(setup=""), project.paths) == Config(setup="", ci="go test ./...")


@pytest.mark.parametrize(
    ("files", "installs_it"),
    [
        ({"pyproject.toml": "[project]", "uv.lock": ""}, "pip install -q uv "),
        ({"pyproject.toml": "[tool.poetry]\nname='a'", "poetry.lock": ""}, "install -q poetry "),
        (
            {"package.json": '{"packageManager": "pnpm@9.1.0+sha"}', "pnpm-lock.yaml": ""},
            "pnpm@9.1.0 ",
        ),
    ],
)
def test_set_up_installs_a_missing_package_manager(project, installed, files, installs_it):
    installed.clear()
    project.commit(files)
    assert installs_it in with_detected(Config(), project.paths).setup


def test_the_project_that_gitteam_was_started_in_is_added(project):
    project.commit({"go.mod": "", "x/y/z/Makefile": "test:\n\t./run\n", "x/y/z/src/a.c": ""})
    assert with_detected(Config(), project.paths).ci == "go test ./..."
    inside = Config(started_in=project.root / "x/y/z/src")
    assert with_detected(inside, project.paths).ci == "go test ./... && (cd ./x/y/z && make test)"


def test_the_checkouts_environment_is_lent_only_if_it_has_the_tools(project):
    project.commit({"setup.py": "", "test_a.py": "", "Makefile": "lint:\n\tflake8 a\n"})
    project.write({".venv/bin/pytest": ""})
    assert None in with_detected(Config(), project.paths).detected.installs
    project.write({".venv/bin/flake8": ""})
    assert with_detected(Config(), project.paths).detected.installs == (".venv",)


def test_files_that_a_sparse_checkout_leaves_out_still_count(project):
    steps = '{"on": "push", "jobs": {"a": {"steps": [{"run": "go vet ./..."}]}}}'
    project.commit({"go.mod": "", "lib/a.go": "", ".github/workflows/ci.yml": steps})
    project.git("sparse-checkout", "set", "lib")
    assert with_detected(Config(), project.paths).ci == "go vet ./... && go test ./..."


@pytest.mark.usefixtures("installed")
def test_without_pdm_pip_installs_the_locked_versions(project):
    lock = 'lock_version = "4"\n[[package]]\nname = "six"\nversion = "1.15.0"\n'
    project.commit({"pyproject.toml": "[project]\nname = 'a'", "pdm.lock": lock})
    write_pins, _, install = with_detected(Config(), project.paths).setup.partition(" && python3")
    subprocess.run(write_pins, shell=True, cwd=project.root, check=True)
    assert (project.root / ".venv/locked.txt").read_text() == "six==1.15.0\n"
    assert "-c .venv/locked.txt" in install
