"""Tests a real cluster. test_cluster.py runs this file in namespaces of its own."""

import asyncio
import os
import subprocess
from contextlib import suppress

import pytest
import ray

from benchmarks.loopback_cluster import ADDRESS, HEAD, LoopbackCluster
from gitteam.agent.wiring import open_workspaces
from gitteam.config import Config
from gitteam.demo.script import call, ship
from gitteam.errors import GitteamError
from gitteam.events import ChangeReturned, CIFinished, read_events
from gitteam.secrets import Secrets
from gitteam.workspace.approvals.record import ApprovalsFile
from gitteam.workspace.base import PathRefused, Search, WorkspaceLost
from tests.support.project import GITTEAM, Project
from tests.support.team import (
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    until,
    write,
)
from tests.support.workspaces import attempt, ci, is_running, sh, sleeper, task

BRANCH = "gitteam/default/task/a"


class Cluster(LoopbackCluster):
    names = ("one", "two")

    def start_missing_nodes(self):
        for name in set(self.names) - set(self._nodes):
            self.add_node(name)

    def nodes_with(self, pattern):
        """List the live nodes on which a worktree has such a file."""
        live = (name for name in self.names if name in self._nodes)
        return [name for name in live if any(self.state_of(name).glob(f"*/*/*/tree/{pattern}"))]


@pytest.fixture(scope="session")
def started_cluster():
    with Cluster() as cluster:
        yield cluster
        ray.shutdown()


@pytest.fixture
def cluster(started_cluster, home, monkeypatch):
    started_cluster.start_missing_nodes()
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    for name, value in started_cluster.client_env.items():
        monkeypatch.setenv(name, value)
    return started_cluster


@pytest.fixture
async def open_pool(cluster, project):
    pools = []

    async def opener(of=project, **settings):
        config = Config(cluster=ADDRESS, **settings)
        pools.append(await open_workspaces(of.paths, config, Secrets.from_config(config, of.root)))
        return pools[-1]

    yield opener
    for pool in pools:
        await pool.close()


async def test_each_step_on_a_node_reaches_the_users_branch(open_pool, project, cluster, tmp_path):
    pool = await open_pool()
    assert (pool.sandbox, pool.machines) == ("bubblewrap", 2)
    workspace = await pool.open(task(project))
    assert await sh(workspace, "pwd") == workspace.root == str(project.root)
    assert not project.repo.branch_tip(BRANCH)

    await workspace.write("step.txt", b"one\n")
    assert project.git("show", f"{BRANCH}:step.txt") == "one"
    await sh(workspace, "echo two >> README.md; touch junk")
    assert project.git("show", f"{BRANCH}:README.md") == "# Sample\ntwo"
    assert len(cluster.nodes_with("step.txt")) == 1
    assert not any(project.paths.workspaces.glob("*/tree"))

    # Checkpoints change nothing that the teammate sees, or that it hands in.
    assert await sh(workspace, "git diff --name-only; echo junk > .gitignore") == "README.md"
    snapshot = await workspace.snapshot("Do the task")
    assert snapshot.changed == (".gitignore", "README.md", "step.txt")
    assert (
        project.git("log", "--format=%H %s", f"main..{BRANCH}") == f"{snapshot.commit} Do the task"
    )

    assert await workspace.glob("*.txt") == ["step.txt"]
    assert await workspace.grep(Search(pattern="one")) == ["step.txt:1:one"]
    with pytest.raises(PathRefused, match="outside"):
        await workspace.read("../secret")
    assert await workspace.merge(project.commit({"README.md": "theirs\n"})) == ["README.md"]
    assert "<<<<<<<" in project.git("show", f"{BRANCH}:README.md")
    await workspace.close()
    with pytest.raises(WorkspaceLost):
        await workspace.read("step.txt")


async def test_a_task_and_its_ci_outlive_their_nodes(cluster, project, model):
    def kill_the_node_with(name, reply):
        def answer(_):
            (node,) = cluster.nodes_with(name)
            cluster.kill(node)
            return reply

        return answer

    check = "test ! -e second.txt || { touch in-ci; until [ -e go ]; do sleep .1; done; }"
    team = make_team(project, ci=check)
    add_task(team, "a")
    model.on(
        coder_of("a"),
        write("first.txt", "from the first node\n"),
        kill_the_node_with("first.txt", call("Bash", command="touch never")),
        call("Bash", command="cp first.txt second.txt"),
        submit(),
    )
    model.on(reviewer_of("a"), ship())
    project.configure(ci=check, setup="")
    argv = [*GITTEAM, "run", "--yes", "--cluster", ADDRESS]
    run = subprocess.Popen(argv, cwd=project.root, stderr=subprocess.PIPE, text=True)

    async def node_in_ci():
        await until(lambda: cluster.nodes_with("in-ci") or run.poll() is not None, 200)
        assert run.poll() is None, run.communicate()
        return cluster.nodes_with("in-ci")[0]

    node_to_kill = await node_in_ci()
    await asyncio.to_thread(cluster.start_missing_nodes)
    cluster.kill(node_to_kill)
    (marker,) = cluster.state_of(await node_in_ci()).glob("*/*/*/tree/in-ci")
    marker.with_name("go").touch()
    progress = (await asyncio.to_thread(run.communicate))[1]

    assert run.returncode == 0 and "Traceback" not in progress, progress
    assert landed_files(project) == {"first.txt", "second.txt"}
    assert project.git("show", "main:second.txt") == "from the first node"
    assert "restored from its last checkpoint" in requests_of(model, coder_of("a"))[2].last_message
    events = read_events(project.paths.events)[0]
    outcomes = [event.outcome for event in events if isinstance(event, CIFinished)]
    # A second try may reach the dead node before Ray has declared it dead.
    assert outcomes in (["green", "killed", "green"], ["green", "killed", "killed", "green"])
    assert not any(isinstance(event, ChangeReturned) for event in events)
    assert team.board.get("a").rounds == 1


async def test_ci_parallel_counts_for_each_node(open_pool, project, cluster):
    pool = await open_pool(ci_parallel=1)
    first, second = await asyncio.gather(pool.open(ci(project)), pool.open(ci(project)))
    await asyncio.gather(sh(first, "touch slot"), sh(second, "touch slot"))
    assert cluster.nodes_with("slot") == ["one", "two"]
    third, withdrawn = (asyncio.create_task(pool.open(ci(project))) for _ in range(2))
    await sh(await pool.open(task(project)), "true")
    assert not (await asyncio.wait([third, withdrawn], timeout=3))[0]
    withdrawn.cancel()
    await first.close()
    await sh(await third, "test ! -e slot")
    await second.close()
    await sh(await pool.open(ci(project)), "test ! -e slot")


async def test_nodes_get_what_is_granted_and_never_the_model_key(
    open_pool, project, cluster, monkeypatch, tmp_path
):
    project.write({".env": "API_TOKEN=copied-secret-1234\n"})
    project.git("config", "user.name", "Ada")
    hook = '#!/bin/sh\necho "Checked: $(git config user.name)" >> "$1"\n'
    project.write({".git/hooks/commit-msg": hook})
    (project.root / ".git/hooks/commit-msg").chmod(0o755)
    project.git("tag", "-a", "v1", "-m", "First")
    monkeypatch.setenv("DB_PASSWORD", "granted-secret-5678")
    pool = await open_pool(copy=(".env",), env=("DB_PASSWORD",), setup="touch installed")
    workspace = await pool.open(task(project))
    assert (await workspace.prepare()).ok
    log = tmp_path / "log"
    output = await sh(workspace, "cat .env; echo $DB_PASSWORD; git describe; ls inst*", log=log)
    assert output.count("[redacted:") == 2 and "secret" not in output
    assert log.read_text().strip() == "API_TOKEN=[redacted]\n[redacted]\nv1\ninstalled"
    assert "RAY_AUTH" not in await sh(workspace, "env")
    assert (await workspace.run_commit_hooks("Subject"))[1] == "Subject\nChecked: Ada"
    assert not project.repo.branch_tip(BRANCH)
    assert os.environ["ANTHROPIC_API_KEY"] not in repr((pool._project, pool._checkout))


async def test_commands_and_programs_on_a_node_can_be_ended(open_pool, project):
    workspace = await (await open_pool()).open(task(project))
    child = sleeper()
    running = asyncio.create_task(attempt(workspace, f"touch begun; {child}"))
    await until(lambda: is_running(child))
    running.cancel()
    await until(lambda: not is_running(child))
    assert (await workspace.run(child, timeout=0.5)).timed_out

    process = await workspace.spawn(["sh", "-c", 'read word; echo "got $word"; cat; echo bye >&2'])
    process.stdin.write(b"hello\n")
    assert await process.stdout.readline() == b"got hello\n"
    process.stdin.close()
    assert (await process.wait()).output == "bye\n"
    await process.kill()

    await sh(workspace, f"(sleep .5; touch late; {child}) &")
    await until(lambda: is_running(child))
    await workspace.close()
    assert not is_running(child)
    assert landed_files(project, BRANCH) == {"begun", "late"}


async def test_temporary_files_long_output_and_conflicts_on_a_node(open_pool, project):
    workspace = await (await open_pool()).open(task(project))
    output = await sh(workspace, "echo mine | tee README.md >$TMPDIR/note; seq 20000")
    assert await workspace.read("$TMPDIR/note") == b"mine\n"
    saved = output.partition("Bash on ")[2].partition("]")[0]
    assert len((await workspace.read(saved)).split()) == 20000
    await workspace.merge(project.commit({"README.md": "theirs\n"}))
    for _ in range(2):  # Each command is followed by a checkpoint.
        assert await sh(workspace, "git status --short") == "UU README.md"


async def test_a_persons_commit_to_the_branch_is_kept(open_pool, project):
    pool = await open_pool()
    workspace = await pool.open(task(project))
    await workspace.write("ours", b"1")
    project.git("switch", "-q", BRANCH)
    project.commit({"theirs": "2"})
    project.git("switch", "-q", "main")
    with pytest.raises(WorkspaceLost, match="Somebody else committed"):
        await workspace.write("more", b"3")
    await workspace.close()
    assert await (await pool.open(task(project))).glob("*[se]") == ["more", "ours", "theirs"]


async def test_a_shallow_sha256_clone_works(open_pool, tmp_path):
    origin = Project.create(tmp_path / "origin", init_options=["--object-format=sha256"])
    origin.commit({"second": "2"})
    origin.git("clone", "-q", "--depth=1", f"file://{origin.root}", str(tmp_path / "é clone"))
    clone = Project(tmp_path / "é clone")
    workspace = await (await open_pool(clone)).open(task(clone))
    assert await sh(workspace, "touch third; git rev-list --count HEAD") == "1"
    assert landed_files(clone, BRANCH) == {"second", "third"}


@pytest.mark.parametrize("address", [ADDRESS, f"{HEAD}:6379"])
async def test_a_killed_run_leaves_nothing_running_and_the_next_carries_on(
    cluster, project, model, address
):
    child = sleeper()
    add_task(make_team(project), "a")
    model.on(coder_of("a"), write("a.txt"), call("Bash", command=child), submit())
    model.on(reviewer_of("a"), ship())
    project.configure(ci="true", setup="", cluster=address)
    with subprocess.Popen([*GITTEAM, "run", "--yes"], cwd=project.root) as run:
        with suppress(AssertionError):
            await until(lambda: is_running(child) or run.poll() is not None, 150)
        was_running = is_running(child)
        run.kill()
    assert was_running
    await until(lambda: not is_running(child), 150)
    await asyncio.to_thread(project.gitteam, "run", "--yes")
    assert landed_files(project) == {"a.txt"}


def test_a_wrong_token_is_named_before_any_model_call(cluster, project, model):
    add_task(make_team(project), "a")
    result = project.gitteam(
        "run", "--yes", "--ci=true", f"--cluster={ADDRESS}", env={"RAY_AUTH_TOKEN": "x"}, expect=2
    )
    assert "cannot join the Ray cluster" in result.stderr
    assert not model.requests


@pytest.mark.parametrize(
    ("address", "cause"), [("local", "needs a host and a port"), (f"ray://{HEAD}:9", "refused")]
)
async def test_a_bad_address_is_named_at_once(cluster, project, address, cause):
    with pytest.raises(GitteamError, match=f"cannot join the Ray cluster at {address}: .*{cause}"):
        await open_workspaces(project.paths, Config(cluster=address), Secrets())


async def test_a_node_reports_refusals_and_follows_the_users_approvals(
    open_pool, project, web_server, monkeypatch
):
    monkeypatch.setenv("LOGIN", "me")
    project.commit({"setup.sh": 'test "$LOGIN" = me\n'})
    pool = await open_pool(setup="sh setup.sh", setup_env=("LOGIN",))
    workspace, approvals = await pool.open(task(project)), ApprovalsFile.of(project.paths)
    assert (await workspace.prepare()).ok
    address = f"127.0.0.1:{web_server.server_port}"
    script = f'test "$LOGIN" = me && no_proxy= NO_PROXY= curl -fsS http://{address}/'
    await workspace.write("setup.sh", script.encode())
    for expected in ("setup:", f"host:{address}"):
        assert not (await workspace.prepare(refresh=True)).ok
        (name,) = approvals.read().requests
        assert name.startswith(expected)
        assert not web_server.requests
        approvals.decide(name, True)
    assert (await workspace.prepare(refresh=True)).ok
    assert web_server.requests


async def test_losing_the_head_ends_the_run_with_its_work_saved(cluster, project, model):
    """This test comes last, since the cluster does not survive it."""
    child, team = sleeper(), make_team(project)
    add_task(team, "a")
    model.on(coder_of("a"), write("a.txt"), call("Bash", command=child))
    options = ("--yes", "--ci=true", f"--cluster={ADDRESS}")
    run = asyncio.create_task(asyncio.to_thread(project.gitteam, "run", *options, expect=1))
    await until(lambda: is_running(child), 200)
    cluster.kill("head")
    await run
    assert "The cluster does not answer" in team.board.get("a").reason
    assert landed_files(project, BRANCH) == {"a.txt"}
