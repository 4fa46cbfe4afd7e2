"""The scripted servers of the vendors other than Anthropic."""

from contextlib import ExitStack

import pytest

_VARIABLES = {"openai": "OPENAI", "openai-chat": "OPENAI", "gemini": "GEMINI"}


@pytest.fixture
def serve_vendor(home, monkeypatch):
    """`serve_vendor("gemini")` starts that vendor's server, and sets its key and its address."""
    # Imported here, because the SDK's types take a second to load.
    from tests.support.chat_server import ChatServer, GeminiServer
    from tests.support.responses_server import ResponsesServer

    kinds = {"openai": ResponsesServer, "openai-chat": ChatServer, "gemini": GeminiServer}
    servers = []

    def serve(vendor, kind=None):
        prefix = _VARIABLES[vendor]
        server = stack.enter_context((kind or kinds[vendor])(f"dummy-key-for-{prefix.lower()}-1"))
        base = server.path.removesuffix("/responses").removesuffix("/chat/completions")
        monkeypatch.setenv(f"{prefix}_BASE_URL", server.url + base)
        monkeypatch.setenv(f"{prefix}_API_KEY", server.key)
        servers.append(server)
        return server

    with ExitStack() as stack:
        yield serve
    assert not [failure for server in servers for failure in server.failures]
