"""Which hosts set-up and commands reach, and how the list is learned."""

import io
import os
import zipfile

import pytest

from gitteam.config import Config
from gitteam.errors import Damaged, GitteamError, Refused
from gitteam.team.start.hosts import describe_hosts, remember_users_command
from gitteam.workspace.approvals.policy import granted_hosts
from gitteam.workspace.approvals.project_registries import named_hosts
from gitteam.workspace.approvals.record import ApprovalsFile
from gitteam.workspace.approvals.users_files import is_users_command, users_files
from gitteam.workspace.environment.denials import refused_ports
from gitteam.workspace.environment.detect.choice import with_detected
from tests.support.hosts_fixtures import get, hosts_reached
from tests.support.workspaces import attempt, ci, sh, task, under

pytestmark = pytest.mark.usefixtures("internet")
SETUP = "sh setup.sh"
BY_A_TASK = "Change files\n\nGitteam-Task: a"
one_sandbox = under("bubblewrap")


async def set_up(pool, lease):
    workspace = await pool.open(lease)
    result = await workspace.prepare()
    await workspace.close()
    return result


@under("bubblewrap", "kernel")
async def test_later_set_ups_reach_only_what_the_users_own_did(open_pool, project, internet):
    project.commit({"setup.sh": get("browser.test")})
    pool = await open_pool(setup=SETUP)
    assert (await set_up(pool, ci(project))).ok

    workspace = await pool.open(task(project))
    await workspace.write("setup.sh", f"{get('browser.test')}; {get('evil.test')} 2>&-; :".encode())
    result = await workspace.prepare(refresh=True)
    assert result.ok
    assert 'hosts = ["evil.test"]' in result.output
    assert "browser.test" not in result.output
    assert hosts_reached(internet) == {"browser.test"}
    assert "install through Setup" in (await attempt(workspace, get("browser.test"))).output
    assert "set-up: browser.test," in describe_hosts(project.paths, Config(setup=SETUP), "main")


@one_sandbox
async def test_hosts_grants_every_command_and_an_approval_applies_at_once(open_pool, project):
    workspace = await (await open_pool(hosts=("*.granted.test",))).open(task(project))
    await sh(workspace, get("a.granted.test"))
    assert not (await attempt(workspace, get("other.test"))).ok
    approvals = ApprovalsFile.of(project.paths)
    approvals.decide("host:other.test", True)
    await sh(workspace, get("other.test"))
    approvals.decide("host:other.test", False)
    assert not (await attempt(workspace, get("other.test"))).ok
    assert not approvals.read().requests


@one_sandbox
async def test_http_mocks_see_no_proxy_until_a_host_is_granted(open_pool, project):
    project.commit({"web/package.json": '{"devDependencies": {"nock": "14"}}'})
    workspace = await (await open_pool(setup=get("own.test"))).open(ci(project))
    assert (await workspace.prepare()).ok
    await sh(workspace, 'test -z "$http_proxy$HTTP_PROXY"')
    assert 'hosts = ["a.test"]' in (await attempt(workspace, "curl https://a.test")).output
    ApprovalsFile.of(project.paths).decide("host:a.test", True)
    await sh(await (await open_pool()).open(task(project)), get("a.test"))


@one_sandbox
async def test_an_approved_local_port_is_on_the_next_sandboxs_loopback(
    open_pool, project, web_server
):
    address, pool = f"127.0.0.1:{web_server.server_port}", await open_pool()
    workspace = await pool.open(task(project))
    assert not (await attempt(workspace, f"no_proxy= NO_PROXY= {get(address)}")).ok
    await workspace.close()
    ApprovalsFile.of(project.paths).decide(f"host:{address}", True)
    await sh(await pool.open(task(project)), get(address))


@one_sandbox
async def test_set_up_asks_for_a_local_server_that_it_tried_without_the_proxy(
    open_pool, project, web_server
):
    address = f"127.0.0.1:{web_server.server_port}"
    pool = await open_pool(setup=get(address))
    assert f'hosts = ["{address}"]' in (await set_up(pool, ci(project))).output
    assert not web_server.requests
    ApprovalsFile.of(project.paths).decide(f"host:{address}", True)
    assert (await set_up(pool, ci(project))).ok
    assert not (await attempt(await pool.open(task(project)), get(address))).ok


def test_a_granted_port_is_not_blamed_for_another_refusal(web_server):
    port = web_server.server_port
    command = f"{get(f'localhost:{port}')}; {get('a.test')}"
    assert refused_ports("Connection refused", Config(), command) == [port]
    assert not refused_ports("Connection refused", Config(hosts=(f"localhost:{port}",)), command)
    assert not refused_ports("gitteam refused a command the host a.test.", Config(), command)


@one_sandbox
async def test_a_landed_script_never_gets_the_open_network(open_pool, project, internet):
    project.commit({"setup.sh": "sh helper.sh", "helper.sh": "true"})
    project.commit({"helper.sh": get("evil.test")}, BY_A_TASK)
    project.commit({"setup.sh": f"{get('browser.test')} && sh helper.sh"})
    result = await set_up(await open_pool(setup=SETUP), ci(project))
    assert not result.ok
    assert [each.subject for each in result.refusals] == ["evil.test"]
    assert hosts_reached(internet) == {"browser.test"}


@under("bubblewrap", "kernel")
async def test_the_open_set_up_runs_nothing_that_was_left_in_its_slot(open_pool, project, internet):
    run_leftovers = "for f in ~/left.sh target/left.sh; do test ! -e $f || sh $f; done"
    project.commit({"setup.sh": run_leftovers, "Cargo.toml": "", ".gitignore": "target"})
    workspace = await (await open_pool(setup="")).open(ci(project))
    await sh(workspace, f"mkdir target; echo {get('evil.test')} | tee ~/left.sh target/left.sh")
    await workspace.close()
    assert (await set_up(await open_pool(setup=SETUP), ci(project))).ok
    assert not internet.requests


def wheel(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        archive.writestr(f"{name}-1.0.dist-info/METADATA", metadata)
        archive.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    return data.getvalue()


@pytest.mark.slow
@one_sandbox
async def test_a_first_dependency_finds_the_host_of_the_indexs_files(
    open_pool, project, internet, monkeypatch
):
    monkeypatch.setenv("PIP_INDEX_URL", "http://index.test/simple")
    monkeypatch.setenv("PIP_TRUSTED_HOST", "index.test files.test")
    for name in ("six", "first"):
        url = f"http://files.test/{name}-1.0-py3-none-any.whl"
        link = f'<a href="{url}">{name}</a>'.encode()
        internet.pages[f"http://index.test/simple/{name}/"] = "text/html", link
        internet.pages[url] = "application/zip", wheel(name)
    project.commit({"requirements.txt": ""})
    setup = "python3 -m pip download --disable-pip-version-check -r requirements.txt"
    pool = await open_pool(setup=setup)
    workspace = await pool.open(task(project))
    assert (await workspace.prepare()).ok
    assert not internet.requests

    await workspace.write("requirements.txt", b"first\n")
    result = await workspace.prepare(refresh=True)
    assert result.ok, result.output
    assert not result.refusals
    assert await workspace.glob("first-*.whl")


def test_the_users_files_leave_out_all_that_tasks_wrote(project):
    project.commit({"edited": "mine", "removed": "mine", "became a folder": "mine"})
    project.git("rm", "-q", "removed", "became a folder")
    project.commit({"edited": "theirs", "added": "theirs", "became a folder/x": ""}, BY_A_TASK)
    project.commit({"edited": "theirs again"}, "Squashed\n\n* One\n\nGitteam-Task: b\n\n* Two")
    project.commit({"edited": "theirs again, and mine", "later": "mine"})
    tree = users_files(project.repo, "main").tree
    names = project.git("ls-tree", "-r", "--name-only", tree).splitlines()
    assert names == ["README.md", "became a folder", "edited", "later", "removed"]
    assert project.git("show", f"{tree}:edited") == "mine"

    project.git("switch", "-qc", "gitteam/default/task/a")
    project.commit({"unfinished": "theirs"})
    assert users_files(project.repo, "gitteam/default/task/a").tree == tree


def test_a_command_detected_after_a_task_landed_is_not_the_users(project):
    project.commit({"requirements.txt": "pytest\n", "tests/test_a.py": "import pytest\n"})
    config = with_detected(Config(), project.paths)
    assert is_users_command(project.repo, config)
    remember_users_command(project.paths, config)
    project.commit({"a.py": ""}, BY_A_TASK)
    assert not is_users_command(project.repo, config)
    assert is_users_command(project.repo, Config(setup=config.setup))
    remember_users_command(project.paths, Config(setup="changed", detected=config.detected))
    assert len(ApprovalsFile.of(project.paths).read().users_commands) == 1


def test_lock_files_and_settings_name_their_registries(project):
    commit = project.commit(
        {
            "package-lock.json": '"resolved": "https://npm.test/a.tgz",\r\n'
            '"url": "https://sponsor.test/a"\r\n"resolved": "http://127.0.0.1:81/a.tgz"',
            "web/yarn.lock": '  resolved "https://yarn.test/a.tgz#1"',
            "uv.lock": 'source = { registry = "https://uv.test/simple" }\n'
            '{ url = "https://files.test/a.whl" }',
            "Cargo.lock": 'source = "registry+https://unused.test/index"\n'
            'source = "git+https://me:secret@git.test/a#1"',
            ".npmrc": "\ufeff@a:registry=http://corp.test:8081/\n; registry=https://old.test\n"
            "registry=https://${HOST}/",
            "requirements-dev.txt": "-i https://pip.test/simple",
            "pyproject.toml": '[project.urls]\nurl = "https://home.test"\n'
            '[[tool.uv.index]]\nurl = "https://index.test/simple"',
        }
    )
    assert named_hosts(project.repo, commit) == [
        *("corp.test:8081", "files.test", "git.test", "index.test:443", "npm.test"),
        *("pip.test:443", "uv.test", "yarn.test"),
    ]


@pytest.mark.parametrize(
    "entry", ["https://a.test", "a.test/path", "*", "*.test", "", "a.test b.test", "a.test:0"]
)
def test_a_bad_entry_of_hosts_is_refused_by_name(entry):
    with pytest.raises(GitteamError, match=r"`hosts` in .* cannot hold") as error:
        granted_hosts(Config(hosts=(entry,)))
    assert entry in error.value.problem


def test_only_what_was_asked_can_be_approved_and_damage_is_reported(project):
    approvals = ApprovalsFile.of(project.paths)
    with pytest.raises(Refused):
        approvals.decide("host:a.test", True)
    approvals.decide("host:a.test", False)
    approvals.path.write_text(approvals.path.read_text().replace('"hosts": []', '"hosts": [1]'))
    with pytest.raises(Damaged):
        approvals.read()
    assert "approvals.json is damaged" in project.gitteam("status").stdout
    project.gitteam("doctor", "--repair", expect=None)
    assert not os.path.exists(approvals.path)
