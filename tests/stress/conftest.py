import pytest


@pytest.fixture
def length(request):
    """`length(short, long)`: CI takes the first, `make stress` the second."""
    return lambda short, long: long if request.config.getoption("--long") else short
