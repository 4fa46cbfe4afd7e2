"""The proxy by itself. Every name and address here leads to a server that the test started."""

import asyncio
import os
import random
import ssl
import struct

import httpx2
import pytest

from gitteam.sandbox.hosts.policy import Destination, HostPattern, HostPolicy
from gitteam.sandbox.hosts.upstream import Certificates, Login, Upstream
from gitteam.sandbox.network import outbound
from gitteam.sandbox.network.company_proxy import company_proxy_for
from gitteam.sandbox.network.gateway import Gateway
from tests.support.server_fixtures import basic
from tests.support.workspaces import until


class Recording(HostPolicy):
    def __init__(self, *entries, **options):
        super().__init__(entries, **options)
        self.used, self.refused = [], []
        self.on_used, self.on_refused = self.used.append, self.refused.append


@pytest.fixture
async def connect(authority, lookups):
    """`connect(policy, **upstream)` gives an HTTP client that uses a new proxy."""
    clients = []

    def start(policy, proxies=None, logins=()):
        certificates = Certificates([authority.file])
        gateway = Gateway((), policy, Upstream(proxies or {}, logins, certificates))
        gateway.listen_on_host()
        trusted = certificates.bundle if logins else authority.cert_pem.bytes()
        client = httpx2.AsyncClient(
            proxy=gateway.with_variables({})["https_proxy"],
            verify=ssl.create_default_context(cadata=trusted.decode()),
            trust_env=False,
            timeout=60,
        )
        client.gateway = gateway
        clients.append(client)
        return client

    yield start
    for client in clients:
        await client.aclose()
        client.gateway.close()


@pytest.fixture
def loopback_is_public(monkeypatch):
    monkeypatch.setattr(outbound, "is_private", lambda _: False)
    monkeypatch.setattr(outbound, "is_own_address", lambda _: False)


async def send(client, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", client.gateway.address.port)
    writer.write(request.format(client.gateway.address.authorization).encode())
    answer = await reader.read()
    writer.close()
    return answer.decode()


@pytest.mark.parametrize("tls", [False, True])
async def test_a_listed_name_is_looked_up_once_and_reached(
    connect, serve, lookups, loopback_is_public, tls
):
    server, policy = serve({"/": bytes(3 << 20)}, "a.b.test", tls), Recording("*.b.test")
    response = await connect(policy).put(server.url + "/?q=1", content=b"x" * 200_000)
    assert response.content == bytes(3 << 20)
    assert (server.seen[0].target, len(server.seen[0].body)) == ("/?q=1", 200_000)
    assert "proxy-authorization" not in server.seen[0].headers
    assert (lookups, policy.used) == (["a.b.test"], [Destination("a.b.test", server.port)])


async def test_a_refusal_names_the_grant_and_looks_nothing_up(connect, serve, lookups):
    server, policy = serve(name="other.test"), Recording("a.test")
    client = connect(policy)
    response = await client.get(server.url)
    assert response.status_code == 403
    assert 'hosts = ["other.test"]' in response.text
    with pytest.raises(httpx2.ProxyError, match=r'403 .*hosts = \["other.test"\]'):
        await client.get(f"https://{server.host}")
    assert (lookups, server.seen, len(policy.refused)) == ([], [], 2)


@pytest.mark.parametrize("host", ["a.test", "localhost", "127.0.0.1", "0x7f.1", "[::ffff:7f00:1]"])
async def test_a_private_address_needs_its_host_and_port(connect, serve, host):
    server, policy = serve(), Recording("a.test", "localhost", any_public=True)
    client = connect(policy)
    request = f"GET http://{host}:{server.port}/ HTTP/1.0\r\nProxy-Authorization: {{}}\r\n\r\n"
    refusal = await send(client, request)
    assert not server.seen
    assert f'hosts = ["{policy.refused[0].entry}"]' in refusal
    policy.grant(policy.refused[0].entry)
    assert (await send(client, request)).endswith("hello")


async def test_an_address_of_this_machine_is_private_in_any_range(connect, serve, monkeypatch):
    monkeypatch.setattr(outbound, "is_private", lambda _: False)
    response = await connect(HostPolicy(any_public=True)).get(serve(name="a.test").url)
    assert "private address" in response.text


async def test_a_connection_waits_for_the_policys_answer(connect, serve):
    class Asking(HostPolicy):
        async def allows(self, destination):
            asked.set()
            return await answer

    asked, answer = asyncio.Event(), asyncio.Future()
    request = asyncio.create_task(connect(Asking()).get(serve().url))
    await asked.wait()
    answer.set_result(True)
    assert (await request).text == "hello"


async def test_a_proxy_on_the_hosts_loopback_serves_only_its_own_sandbox(connect, serve):
    server = serve()
    client, other = connect(HostPolicy([server.host])), connect(HostPolicy())
    for login in ("", other.gateway.address.authorization):
        for line in (f"CONNECT {server.host}", f"GET {server.url}"):
            answer = await send(client, f"{line} HTTP/1.0\r\nProxy-Authorization: {login}\r\n\r\n")
            assert answer.startswith("HTTP/1.1 407")
    assert not server.seen


@pytest.mark.parametrize("line", ["GET /", "GET ftp://a.test:21/", "CONNECT a.test:x", "\x16 \x03"])
async def test_a_malformed_request_gets_400(connect, line):
    request = f"{line} HTTP/1.0\r\nProxy-Authorization: {{}}\r\n\r\n"
    assert (await send(connect(HostPolicy(any_public=True)), request)).startswith("HTTP/1.1 400")


async def test_the_url_decides_where_a_request_goes_and_not_the_host_header(connect, serve):
    server, other = serve(), serve()
    server.drops_connections = True
    client = connect(HostPolicy([server.host]))
    for _ in range(2):
        assert (await client.get(server.url, headers={"Host": other.host})).text == "hello"
    assert (await client.get(other.url)).status_code == 403
    assert [each.headers["host"] for each in server.seen] == [server.host] * 2


async def test_a_company_proxy_gets_its_login_and_names_that_only_it_knows(connect, serve):
    company, server = serve(), serve(name="registry.example", tls=True)
    company.proxy_login = basic("me:p@ss")
    proxies = {"all": f"http://me:p%40ss@{company.host}"}
    client = connect(HostPolicy(["registry.example"]), proxies)
    assert (await client.get(server.url)).text == "hello"
    assert (await client.get("http://registry.example/")).text == "hello"
    assert (await client.get("http://other.example/")).status_code == 403
    assert [each.target for each in company.seen] == [server.host, "http://registry.example/"]
    company.proxy_login = basic("me:changed")
    response = await client.get("http://registry.example/")
    assert (response.status_code, "Check its login" in response.text) == (502, True)


async def test_a_company_proxy_does_not_open_private_addresses(connect, serve):
    company = serve()
    client = connect(HostPolicy(any_public=True), {"http": company.host})
    for host in ("a.test", "intranet"):
        assert "private address" in (await client.get(f"http://{host}/")).text
    assert not company.seen


async def test_a_company_proxy_may_speak_socks(connect):
    async def socks(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        name = await reader.readexactly((await reader.readexactly(5))[4])
        (port,) = struct.unpack("!H", await reader.readexactly(2))
        writer.write(b"\5\0\0\1" + bytes(6))
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n%s %d" % (name, port))
        writer.close()

    async with await asyncio.start_server(socks, "127.0.0.1", 0) as server:
        proxies = {"all": f"socks5h://127.0.0.1:{server.sockets[0].getsockname()[1]}"}
        response = await connect(HostPolicy(["a.example"]), proxies).get("http://a.example:81/")
    assert response.text == "a.example 81"


@pytest.mark.parametrize(
    ("host", "exempt"),
    [("a.corp", True), ("x.b.corp", True), ("10.1.2.3", True), ("xa.corp", False), ("::1", True)],
)
def test_no_proxy_exempts_names_and_ranges(host, exempt):
    upstream = Upstream({"https": "proxy.corp:8080", "no": "a.corp, *.b.corp,10.0.0.0/8"})
    assert (company_proxy_for(Destination(host, 443), "https", upstream) is None) == exempt


@pytest.mark.parametrize("tls", [False, True])
async def test_a_login_is_added_only_to_read_from_its_registry(connect, serve, tls):
    other = serve(name="files.test", tls=tls)
    server = serve({"/npm/a": b"a", "/npm/moved": other.url}, "registry.test", tls)
    login = Login(HostPattern.parse(server.host), tls, "/npm/", "Bearer secret", "")
    client = connect(HostPolicy([server.host, other.host]), logins=(login,))
    for path in ("/npm/a", "/files/a.tgz", "/npm/moved", "/admin", "/npm/%2e%2e/admin"):
        await client.get(server.url + path, follow_redirects=True)
    await client.put(f"{server.url}/npm/a", content=b"new")
    await client.get(f"{server.url}/npm/a", headers={"X-HTTP-Method-Override": "DELETE"})
    await client.request("GET", f"{server.url}/npm/a", content=b"PUT /npm/a")
    sent = [each.headers.get("authorization") for each in (*server.seen, *other.seen)]
    assert sent == ["Bearer secret"] * 3 + [None] * 6


async def test_a_login_goes_to_no_server_whose_certificate_is_wrong(connect, serve):
    server = serve(name="other.test", tls=True)
    host = f"registry.test:{server.port}"
    login = Login(HostPattern.parse(host), True, "/", "Bearer secret", "")
    client = connect(HostPolicy([host]), logins=(login,))
    assert "certificate verify failed" in (await client.get(f"https://{host}/")).text
    await client.get(f"http://{host}/")
    assert not server.seen


async def test_many_broken_off_requests_leave_no_error_and_no_descriptor(connect, serve, caplog):
    server, choice = serve(), random.Random(1)
    client = connect(HostPolicy([server.host]))
    address, before = client.gateway.address, len(os.listdir("/dev/fd"))
    login = f"Proxy-Authorization: {address.authorization}"
    for _ in range(200):
        line = choice.choice([f"CONNECT {server.host}", f"PUT {server.url}/", "GET http://[/"])
        head = f"{line} HTTP/1.1\r\nHost: a\r\n{login}\r\n"
        request = (head + choice.choice(["\r\n", "Content-Length: 9\r\n\r\nshort"])).encode()
        _, writer = await asyncio.open_connection("127.0.0.1", address.port)
        writer.write(request[: choice.choice([None, choice.randrange(len(request))])])
        writer.transport.abort()
    await until(lambda: len(os.listdir("/dev/fd")) <= before)
    assert (await client.get(server.url)).text == "hello"
    assert not [each for each in caplog.records if each.name == "asyncio"]
