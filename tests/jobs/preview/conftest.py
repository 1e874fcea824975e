from tests.sites.services.conftest import site

__all__ = ["site"]
