import pytest

from tests.stored import add, publish


@pytest.fixture
def site(api):
    site = add(api, "sites", name="A")
    publish(api, site)
    return site
