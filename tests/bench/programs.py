"""Skip a test whose program is missing, except in CI, where that is a failure."""

import os
import shutil

import pytest


def missing(message):
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def require_program(name, how_to_get_it, path=None):
    """The program's full name, looked up in `path` (default: PATH)."""
    return shutil.which(name, path=path) or missing(f"This test needs {name}. {how_to_get_it}")
