"""The real product, started as the README says, with a client for its API."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.bench.ports import reserve_port
from tests.bench.waiting import wait_for

MANAGE = Path(__file__).parents[2] / "manage.py"
NOT_INHERITED = ("POOLPOLICY_", "DJANGO_", "DATABASE_URL", "REDIS_URL")


@dataclass(frozen=True)
class Response:
    status_code: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


class Api:
    """Paths are relative to /api/v1/, unless they start with a slash."""

    def __init__(self, port, token=None):
        self.port, self.token = port, token

    def request(self, method, path, data=None, headers=None):
        headers = {"Content-Type": "application/json", **(headers or {})}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        url = path if path.startswith("/") else f"/api/v1/{path}"
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, url, None if data is None else json.dumps(data), headers)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())

    def get(self, path):
        return self._succeed("GET", path)

    def post(self, path, /, **fields):
        return self._succeed("POST", path, fields)

    def patch(self, path, /, **fields):
        return self._succeed("PATCH", path, fields)

    def _succeed(self, method, path, data=None):
        response = self.request(method, path, data)
        assert response.status_code < 300, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.text else None


class Server:
    """`manage.py up` with these arguments, and a home of its own. Each role has a user of the same name."""

    def __init__(self, *arguments, env=None, program=(MANAGE,)):
        self.port = reserve_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix="poolpolicy-"))
        self.home = self.folder / "home"
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)},
            "POOLPOLICY_HOME": str(self.home),
            "POOLPOLICY_POLL_SECONDS": "2",
            # A pool that this machine really belongs to must stay out of reach.
            "CONDOR_CONFIG": "ONLY_ENV",
            **(env or {}),
        }
        self._demo = ["--demo"] if "--demo" in arguments else []
        self._apis = {}
        up = [sys.executable, *program, "up", "--port", str(self.port), *arguments]
        with (self.folder / "output").open("w") as output:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig=TERM", *up],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            wait_for(self._is_ready, "/healthz", seconds=120)
        except BaseException:
            self.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.output())  # pytest shows it when the test has failed
        shutil.rmtree(self.folder)

    def pid_of(self, service):
        """That of a service of `up`, by the name that its process has."""
        command = ["pgrep", "--parent", str(self.process.pid), "--exact", f"pp-{service}"]
        return int(subprocess.run(command, capture_output=True, check=True).stdout)

    def output(self):
        return (self.folder / "output").read_text()

    def manage(self, *arguments):
        """What the command prints."""
        result = subprocess.run([sys.executable, MANAGE, *arguments], env=self.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def api(self, role="admin"):
        if role not in self._apis:
            self._apis[role] = Api(self.port, self.manage("token", role, "--role", role, *self._demo))
        return self._apis[role]

    def sign_in(self, page, role="admin"):
        password = self.manage("password", role, "--role", role, *self._demo)
        if role in self._apis:  # The new password has revoked its token.
            self._apis[role].token = self.manage("token", role, *self._demo)
        page.context.clear_cookies()
        page.goto(f"{self.url}/sign-in/")
        page.get_by_label("User name").fill(role)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: "/sign-in/" not in url)

    def _is_ready(self):
        assert self.process.poll() is None, f"The server exited:\n{self.output()}"
        try:
            return Api(self.port).request("GET", "/healthz").status_code == 200
        except ConnectionError:
            return False
