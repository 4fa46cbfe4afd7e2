import shutil
import time

import pytest

from gitteam.errors import GitteamError
from gitteam.github.client import GitHub, GitHubError
from gitteam.github.discovery import connect
from tests.support.github_fixtures import READ_ONLY_TOKEN, REPOSITORY, Refusal
from tests.support.project import need


@pytest.fixture
def client(github, project):
    return connect(project.repo)


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr("gitteam.github.client.sleep", waited.append)
    return waited


def test_lists_are_read_to_their_last_page(github, client):
    for number in range(250):
        github.add_comment(7, str(number))
    assert [int(each["body"]) for each in client.items("issues/7/comments")] == list(range(250))
    assert len(github.calls) == 3


def test_rate_limits_are_waited_out_as_github_asks(github, client, waits):
    reset = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 200}
    github.faults += [
        ("POST", Refusal(429, "Slow down", {"retry-after": "7", **reset})),
        ("POST", Refusal(403, "API rate limit exceeded", reset)),
        ("POST", Refusal(403, "You have exceeded a secondary rate limit")),
    ]
    client.post("issues/7/comments", body="Hello")
    assert (waits[0], waits[2], len(github.comments)) == (7, 60, 1)
    assert 100 < waits[1] <= 201


def test_a_long_rate_limit_is_an_error_with_the_time(github, client, waits):
    github.faults.append(("GET", Refusal(403, "rate limit", {"retry-after": "3000"})))
    with pytest.raises(GitHubError, match="Try again in 3000 s"):
        client.get("pulls/7")
    assert not waits


def test_missing_permission_is_not_retried(github, waits):
    with pytest.raises(GitHubError, match="permissions") as refusal:
        GitHub(github.api_url, REPOSITORY, READ_ONLY_TOKEN).post("issues/7/comments", body="x")
    assert (refusal.value.status, len(github.calls)) == (403, 1)


def test_a_server_error_is_retried_unless_it_could_post_twice(github, client, waits):
    github.faults += [("GET", Refusal(502, "Bad gateway")), ("POST", Refusal(502, "Bad gateway"))]
    assert client.get("issues/7/comments") == []
    with pytest.raises(GitHubError, match="502"):
        client.post("issues/7/comments", body="x")
    assert [call.method for call in github.calls] == ["GET", "GET", "POST"]


@pytest.mark.parametrize(
    ("address", "api_url", "token"),
    [
        ("https://github.com/acme/shop.git", "https://api.github.com", "public"),
        ("https://me:pw@github.com/acme/shop/", "https://api.github.com", "public"),
        ("git@github.com:acme/shop.git", "https://api.github.com", "public"),
        ("ssh://git@ssh.github.com:443/acme/shop", "https://api.github.com", "public"),
        ("git@git.example.invalid:acme/shop", "https://git.example.invalid/api/v3", "inside"),
        ("https://acme.ghe.com/acme/shop", "https://api.acme.ghe.com", "inside"),
    ],
)
def test_the_remote_names_the_host_and_only_its_token_is_used(
    project, monkeypatch, address, api_url, token
):
    monkeypatch.setenv("GITHUB_TOKEN", "public")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "inside")
    project.git("remote", "add", "origin", address)
    assert connect(project.repo) == GitHub(api_url, "acme/shop", token)


@pytest.mark.parametrize(
    ("hostname", "api_url"),
    [
        ("github.com", "https://api.github.com"),
        ("ssh.github.com", "https://api.github.com"),
        ("git.example.com", "https://git.example.com/api/v3"),
        ("127.0.0.1", "https://work/api/v3"),
    ],
)
def test_an_ssh_alias_stands_for_its_host(project, tmp_path, hostname, api_url):
    need(shutil.which("ssh"), "ssh")
    (tmp_path / "config").write_text(f"Host work\n  HostName {hostname}\n")
    project.git("config", "core.sshCommand", f"ssh -F {tmp_path / 'config'}")
    project.git("remote", "add", "origin", "git@work:acme/shop.git")
    assert connect(project.repo).api_url == api_url


def test_an_unchanged_list_costs_a_304_and_a_new_page_is_still_found(github, client):
    def count():
        return len(list(client.items("issues/7/comments")))

    for total in (99, 100, 101):
        while len(github.comments) < total:
            github.add_comment(7, "text")
        assert count() == count() == total
    assert [call.status for call in github.calls[:2] + github.calls[-2:]] == [200, 304, 304, 304]


@pytest.mark.parametrize("address", ["/srv/git/shop.git", "../acme/shop", "mirrors/acme/shop"])
def test_a_remote_that_is_not_on_github_is_an_error(project, address):
    project.git("remote", "add", "origin", address)
    with pytest.raises(GitteamError, match="GITHUB_REPOSITORY"):
        connect(project.repo)
