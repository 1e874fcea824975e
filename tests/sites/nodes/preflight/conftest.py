import pytest

from tests.sites.nodes.preflight.lab import Lab


@pytest.fixture
def lab(pool, api):
    return Lab(pool, api)
