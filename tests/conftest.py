import os

import hypothesis
import pytest

from tests.support.account import Account

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run tests/stress at full length")


@pytest.fixture
def me(monkeypatch):
    """A scratch account. Code that runs in this process sees its home too."""
    with Account() as account:
        monkeypatch.setenv("HOME", str(account.home))
        monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
        monkeypatch.delenv("XDG_STATE_HOME", raising=False)
        yield account


@pytest.fixture
def unprivileged():
    if os.getuid() == 0:
        pytest.skip("root ignores permissions; `make test` runs this again as an ordinary user")
