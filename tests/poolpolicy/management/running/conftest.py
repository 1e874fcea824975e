from tests.poolpolicy.management.conftest import manage

__all__ = ["manage"]
