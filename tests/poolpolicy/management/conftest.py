"""Runs commands as a user would, with a home of the test's own."""

import os
import subprocess
import sys

import pytest

from tests.bench.server import MANAGE, NOT_INHERITED


@pytest.fixture
def manage(tmp_path):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    own = {"POOLPOLICY_HOME": "home", "XDG_STATE_HOME": str(tmp_path / "state"), "CONDOR_CONFIG": "ONLY_ENV"}

    def run(*arguments, **env):
        command = [sys.executable, MANAGE, *arguments]
        return subprocess.run(command, env=inherited | own | env, cwd=tmp_path, capture_output=True, text=True)

    return run
