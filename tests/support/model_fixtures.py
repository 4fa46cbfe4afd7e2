"""The scripted model."""

import pytest

from tests.support.scripted_model import ScriptedModel


@pytest.fixture
def model(home, monkeypatch):
    """Fails the test on a request that broke the API's rules or that the script did not foresee."""
    with ScriptedModel() as model:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        yield model
    assert not model.failures, "\n\n".join(model.failures)
