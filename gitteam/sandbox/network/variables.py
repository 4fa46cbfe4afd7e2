"""Tells programs about the proxy, in the variables that each of them reads."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass

_USER = "gitteam"
_OWN_SERVERS = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
# This is ssh's ProxyCommand. It needs only bash, so it also works in a container.
_SSH_TUNNEL = r"""exec 3<>/dev/tcp/127.0.0.1/{port} || exit
case $1 in *:*) set -- "[$1]" "$2" ;; esac
printf 'CONNECT %s:%s HTTP/1.0\r\nProxy-Authorization: {authorization}\r\n\r\n' "$1" "$2" >&3
read -r _ status text <&3
[ "$status" = 200 ] || {{ echo "$text" >&2; exit 1; }}
while read -r line <&3 && [ ${{#line}} -gt 1 ]; do :; done
cat <&3 & exec cat >&3"""
_SSH_OPTION = """-o 'ProxyCommand=bash -c "$GITTEAM_SSH_TUNNEL" tunnel %h %p'"""


@dataclass(frozen=True)
class ProxyAddress:
    port: int
    password: str = ""
    """The proxy asks for this where others share the sandbox's loopback."""

    @property
    def authorization(self) -> str:
        login = b64encode(f"{_USER}:{self.password}".encode()).decode()
        return f"Basic {login}" if self.password else ""

    @property
    def url(self) -> str:
        login = f"{_USER}:{self.password}@" if self.password else ""
        return f"http://{login}127.0.0.1:{self.port}"

    def variables(self) -> dict[str, str]:
        """Return the variables that most programs read."""
        url = self.url
        common = {"http_proxy": url, "https_proxy": url, "no_proxy": _OWN_SERVERS}
        upper_case = {name.upper(): value for name, value in common.items()}
        return {**common, **upper_case, "YARN_HTTP_PROXY": url, "YARN_HTTPS_PROXY": url}

    def more_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return those for npm, Cargo, Node, ssh, Maven and Gradle. Some extend `env`."""
        settings = {"Host": "127.0.0.1", "Port": str(self.port)}
        if self.password:
            settings |= {"User": _USER, "Password": self.password}
        java = " ".join(
            f"-D{scheme}.proxy{name}={value}"
            for scheme in ("http", "https")
            for name, value in settings.items()
        )
        if self.password:
            java += " -Djdk.http.auth.tunneling.disabledSchemes="
        maven = f"{java} -Daether.connector.http.useSystemProperties=true"
        tunnel = _SSH_TUNNEL.format(port=self.port, authorization=self.authorization)
        return {
            # A proxy in a project's own settings would otherwise come first.
            **dict.fromkeys(
                ("npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY"), self.url
            ),
            "NODE_USE_ENV_PROXY": "1",
            "GITTEAM_SSH_TUNNEL": tunnel,
            "GIT_SSH_COMMAND": f"{env.get('GIT_SSH_COMMAND', 'ssh')} {_SSH_OPTION}",
            # JAVA_TOOL_OPTIONS would reach every JVM, but each would print it.
            "MAVEN_OPTS": f"{env.get('MAVEN_OPTS', '')} {maven}".lstrip(),
            "GRADLE_OPTS": f"{env.get('GRADLE_OPTS', '')} {java}".lstrip(),
        }
