import json

import pytest

from gitteam.config import Config
from gitteam.workspace.environment.detect import with_detected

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
        "uv run --no-sync python -m pytest",
    ),
    "uv workspace without pytest": (
        {
            "pyproject.toml": "[tool.uv.workspace]\nmembers = []",
            "uv.lock": "",
            "tests/test_a.py": "",
        },
        "uv sync --locked --all-packages",
        "uv run --no-sync python -m unittest discover -s tests",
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
        {"package.json": "[", "yarn.lock": ""},
        "yarn install --frozen-lockfile",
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
    "two projects, and an example": (
        {"my api/go.mod": "", "web/package.json": package(test="x"), "examples/a/go.mod": ""},
        "(cd './my api' && go mod download) && (cd ./web && npm install --no-package-lock)",
        "(cd './my api' && go test ./...) && (cd ./web && npm run test)",
    ),
}


@pytest.mark.parametrize(("files", "setup", "ci"), PROJECTS.values(), ids=PROJECTS)
def test_set_up_and_ci_come_from_the_tracked_files(project, files, setup, ci):
    project.commit(files)
    project.write({"scratch/go.mod": ""})
    config = with_detected(Config(), project.root)
    assert (config.setup, config.ci) == (setup, ci)


def test_what_the_user_set_is_kept(project):
    project.commit({"go.mod": ""})
    assert with_detected(Config(setup=""), project.root) == Config(setup="", ci="go test ./...")
