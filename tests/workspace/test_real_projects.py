"""Ordinary projects land a task through `gitteam run`, with their real toolchains."""

import json
import os
import pwd
import shutil
import subprocess
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gitteam.demo.script import call, reviewer, ship, teammate
from tests.support.project import need
from tests.support.team import submit, write
from tests.support.workspaces import attempt, ci, sh, task, under

pytestmark = under("bubblewrap", "kernel")
PYPROJECT = (
    '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = [{}]\n'
)
UNITTEST = "import unittest, {}\nclass T(unittest.TestCase):\n    def test_it(self): assert {}\n"


def run_here(project, *argv):
    need(shutil.which(argv[0]), argv[0])
    result = subprocess.run(argv, cwd=project.root, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def commit_all(project):
    project.git("add", "-A")
    project.git("commit", "-qm", "Add the rest")


def land(project, model, sandbox, *steps):
    """Returns what the teammate saw of its last step, and what landed."""
    if sandbox == "kernel":
        config = project.root / ".gitteam/config.toml"
        project.write(
            {config: f'sandbox = "kernel"\n{config.read_text() if config.exists() else ""}'}
        )
    model.on(teammate(), *steps, submit())
    model.on(reviewer(), ship())
    project.gitteam("task", "add", "Make the change")
    project.gitteam("run", "--yes")
    seen = [each.last_message for each in model.requests if teammate()(each)][-1]
    return seen, project.git("show", "--name-only", "--format=").split()


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index on loopback, which only set-up can reach."""
    for name in ("alpha", "beta", "gamma"):
        folder = tmp_path / "index" / name
        folder.mkdir(parents=True)
        with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", f"NAME = '{name}'\n")
            info = f"{name}-1.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", f"{name}.py,,\n{info}/RECORD,,\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}")
        yield
        server.shutdown()


@pytest.fixture
def uv_project(project, index):
    project.write(
        {
            "pyproject.toml": PYPROJECT.format('"alpha"'),
            "tests/test_alpha.py": UNITTEST.format("alpha", "alpha.NAME"),
            ".gitignore": "__pycache__/\n",
        }
    )
    run_here(project, "uv", "sync")
    commit_all(project)
    return project


def test_a_uv_project_lands_a_task_that_adds_a_dependency(uv_project, model, sandbox):
    seen, landed = land(
        uv_project,
        model,
        sandbox,
        write("pyproject.toml", PYPROJECT.format('"alpha", "beta"')),
        write("tests/test_beta.py", UNITTEST.format("beta", "beta.NAME")),
        call("Setup"),
        call("Bash", command="uv run python -m unittest discover -s tests"),
    )
    assert "Ran 2 tests" in seen and "OK" in seen
    assert landed == ["pyproject.toml", "tests/test_beta.py", "uv.lock"]
    assert not list(uv_project.root.glob(".venv/lib/*/site-packages/beta.py"))


async def test_a_dependency_that_was_removed_but_is_still_imported_makes_ci_red(
    uv_project, open_pool
):
    pool = await open_pool()
    workspace = await pool.open(task(uv_project))
    await workspace.write("pyproject.toml", PYPROJECT.format("").encode())
    assert (await workspace.prepare(refresh=True)).ok
    outcomes = []
    for commit in ("HEAD", (await workspace.snapshot("Drop alpha")).commit):
        run = await pool.open(ci(uv_project, commit))
        assert (await run.prepare()).ok
        outcomes.append((await attempt(run, "uv run python -m unittest discover -s tests")).ok)
        await run.close()
    assert outcomes == [True, False]


async def test_a_conflict_in_a_lock_file_is_settled_by_regenerating_it(uv_project, open_pool):
    workspace = await (await open_pool()).open(task(uv_project))
    await workspace.write("pyproject.toml", PYPROJECT.format('"alpha", "beta"').encode())
    assert (await workspace.prepare(refresh=True)).ok
    run_here(uv_project, "uv", "add", "gamma")
    commit_all(uv_project)
    assert await workspace.merge(uv_project.git("rev-parse", "HEAD")) == ["pyproject.toml"]
    await workspace.write("pyproject.toml", PYPROJECT.format('"alpha", "beta", "gamma"').encode())
    snapshot = await workspace.snapshot("Add beta")
    assert snapshot.problems == ()
    lock = uv_project.git("show", f"{snapshot.commit}:uv.lock")
    assert 'name = "beta"' in lock and 'name = "gamma"' in lock and "<<<" not in lock
    await sh(workspace, "python -c 'import alpha, beta, gamma'")


@pytest.mark.slow
def test_a_pnpm_workspace_lands_a_task(project, model, sandbox):
    build = {"build": "mkdir -p dist && cp index.js dist"}
    app = {
        "name": "app",
        "scripts": {"test": "node --test"},
        "dependencies": {"lib": "workspace:*"},
    }
    project.write(
        {
            ".gitignore": "node_modules/\ndist/\n",
            "package.json": '{"private": true}',
            "pnpm-workspace.yaml": "packages: ['packages/*']\n",
            "packages/lib/package.json": json.dumps(
                {"name": "lib", "main": "dist", "scripts": build}
            ),
            "packages/lib/index.js": "exports.one = 1\n",
            "packages/app/package.json": json.dumps(app),
            "packages/app/one.test.js": "require('assert').equal(require('lib').one, 1)\n",
        }
    )
    run_here(project, "pnpm", "install")
    commit_all(project)
    seen, landed = land(
        project,
        model,
        sandbox,
        write("packages/lib/index.js", "exports.one = 1\nexports.two = 2\n"),
        write("packages/app/two.test.js", "require('assert').equal(require('lib').two, 2)\n"),
        call("Bash", command="pnpm -r build && pnpm -r test"),
    )
    assert "pass 2" in seen
    assert landed == ["packages/app/two.test.js", "packages/lib/index.js"]


@pytest.mark.slow
def test_a_cargo_project_lands_a_task(project, model, sandbox, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup")
    project.write(
        {
            ".gitignore": "/target\n",
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn one() -> u8 { 1 }\n",
        }
    )
    run_here(project, "cargo", "generate-lockfile", "--offline")
    commit_all(project)
    seen, landed = land(
        project,
        model,
        sandbox,
        write("tests/one.rs", "#[test]\nfn is_one() { assert_eq!(app::one(), 1) }\n"),
        call("Bash", command="cargo test"),
    )
    assert "test is_one ... ok" in seen
    assert landed == ["tests/one.rs"]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_go_project_lands_a_task_whose_test_serves_on_loopback(project, model, sandbox):
    need(shutil.which("go"), "go")
    project.commit({"go.mod": "module app\n\ngo 1.19\n", "app.go": "package app\n"})
    test = (
        'package app\nimport ("net"; "testing")\n'
        "func TestServes(t *testing.T) {\n"
        '  server, _ := net.Listen("tcp", "127.0.0.1:0")\n'
        '  if _, err := net.Dial("tcp", server.Addr().String()); err != nil { t.Fatal(err) }\n}\n'
    )
    # Only CI runs the test, since each workspace compiles Go's standard library again.
    _, landed = land(project, model, sandbox, write("app_test.go", test))
    assert any("ok  \tapp" in log.read_text() for log in project.paths.ci_logs.iterdir())
    assert landed == ["app_test.go"]


@pytest.mark.slow
def test_a_python_project_whose_tests_need_postgresql_lands_a_task(project, model, sandbox):
    need(shutil.which("initdb") and shutil.which("psql"), "PostgreSQL")
    query = (
        "import os, subprocess\ndef query(sql):\n"
        "    port = str(55000 + int(os.environ['GITTEAM_SLOT']))\n"
        "    options = ['-h', '127.0.0.1', '-p', port, '-U', 'app', '-At', 'postgres']\n"
        "    return subprocess.check_output(['psql', *options, '-c', sql], text=True).strip()\n"
    )
    project.commit(
        {
            ".gitignore": "__pycache__/\n",
            "db.py": query,
            "test_one.py": UNITTEST.format("db", "db.query('select 1') == '1'"),
        }
    )
    project.configure(
        services=[
            'd=$(mktemp -d) && initdb -N -U app -A trust "$d" && '
            'postgres -D "$d" -k "$d" -p $((55000 + GITTEAM_SLOT))'
        ]
    )
    table = "db.query('create table t (); select count(*) from t').endswith('0')"
    seen, landed = land(
        project,
        model,
        sandbox,
        write("test_table.py", UNITTEST.format("db", table)),
        call("Bash", command="pytest -q"),
    )
    assert "2 passed" in seen
    assert landed == ["test_table.py"]
