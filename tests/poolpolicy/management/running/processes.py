"""Long-running commands, in an environment that knows nothing of the checkout or of this machine's pool."""

import contextlib
import os
import subprocess

from tests.bench.server import NOT_INHERITED, Api
from tests.bench.waiting import wait_for


def environment(home, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith((*NOT_INHERITED, "PYTHONP"))}
    return inherited | {"POOLPOLICY_HOME": str(home), "CONDOR_CONFIG": "ONLY_ENV"} | variables


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(["setpriv", "--pdeathsig=TERM", *command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until_serving(process, port):
    def is_ready():
        assert process.poll() is None
        with contextlib.suppress(ConnectionError):
            return Api(port).request("GET", "/healthz").status_code == 200

    wait_for(is_ready, "/healthz", seconds=120)
