import itertools

import pytest

from tests.support.internet import Internet, Resident

NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def internet():
    with Internet() as internet:
        yield internet


@pytest.fixture(scope="module")
def resident(internet):
    with Resident(internet) as resident:
        yield resident


@pytest.fixture
def me(resident):
    resident.move(f"proj{next(NUMBERS)}")
    return resident
