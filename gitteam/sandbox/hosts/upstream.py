"""Holds what the proxy uses on the user's behalf, and keeps from the sandbox."""

import re
import ssl
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from gitteam.sandbox.hosts.policy import Destination, HostPattern

if TYPE_CHECKING:
    import trustme

STAND_IN_TOKEN = "added-outside-the-sandbox"
"""A program that insists on having a token gets this one. The proxy replaces it."""
_PACKAGE_FILE = re.compile(r"(\.(whl|metadata|tar\.gz|tgz|crate)|/download)$")
_PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Login:
    """Holds the `Authorization` header for one package registry."""

    server: HostPattern
    tls: bool
    path: str
    """The registry is below this path, which ends with a slash."""
    header: str = field(repr=False)
    source: str
    """This is the variable or the file that the login comes from."""


class Certificates:
    """Lets the proxy answer TLS for a registry, so that it can add the login to each request.

    The registry keeps its URL that way, and lock files stay as they are. The signing key exists
    only in this process, and only a sandbox that is given `bundle` trusts it.
    """

    def __init__(self, trusted: Iterable[Path] = ()) -> None:
        """`trusted` names the files with the user's own certificate authorities."""
        self._trusted = tuple(trusted)
        self._server_contexts: dict[str, ssl.SSLContext] = {}
        self._only_one_authority = threading.Lock()

    @cached_property
    def bundle(self) -> bytes:
        with self._only_one_authority:
            return self._authority.cert_pem.bytes() + self._trusted_by_user

    @cached_property
    def client_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.load_verify_locations(cadata=self._trusted_by_user.decode())
        # Package managers accept the certificates of company proxies that Python 3.13 would not.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def server_context(self, host: str) -> ssl.SSLContext:
        if host not in self._server_contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._authority.issue_cert(host).configure_cert(context)
            self._server_contexts[host] = context
        return self._server_contexts[host]

    @cached_property
    def _authority(self) -> "trustme.CA":
        import trustme

        return trustme.CA(organization_name="gitteam")

    @cached_property
    def _trusted_by_user(self) -> bytes:
        import certifi

        system = ssl.get_default_verify_paths().cafile or certifi.where()
        files = {Path(certifi.where()), Path(system), *self._trusted}
        # Only certificates are taken, because such a file may also hold a private key.
        found = {each for file in files for each in _PEM_CERTIFICATE.findall(file.read_bytes())}
        return b"".join(each + b"\n" for each in sorted(found))


@dataclass(frozen=True)
class Upstream:
    proxies: Mapping[str, str] | None = field(default=None, repr=False)
    """These are the company's proxies, as `urllib` lists them. None means the environment's."""
    logins: tuple[Login, ...] = ()
    certificates: Certificates = field(default_factory=Certificates, compare=False)

    def logins_at(self, destination: Destination) -> list[Login]:
        return [each for each in self.logins if each.server.matches(destination)]

    def login_for(self, destination: Destination, tls: bool, target: str) -> Login | None:
        """Pick the login for a request. It opens the registry and not the rest of the server."""
        path = unquote(target.partition("?")[0])
        if ".." in path:
            return None
        logins = [each for each in self.logins_at(destination) if each.tls == tls]
        if above := [each for each in logins if f"{path}/".startswith(each.path)]:
            return max(above, key=lambda each: len(each.path))
        # Some registries keep their files apart from their index.
        return logins[0] if logins and _PACKAGE_FILE.search(path) else None
