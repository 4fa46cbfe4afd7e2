import pytest

from gitteam.model import client


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(client, "FIRST_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(client, "RETRY_SECONDS", 0.2)
