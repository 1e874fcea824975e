import pytest


@pytest.fixture(scope="module")
def shared_pool(make_module_pool):
    return make_module_pool()
