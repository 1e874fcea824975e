"""The package as pip installs it, away from the checkout. It borrows this environment's dependencies."""

import subprocess
import sys
import sysconfig
import venv

from tests.bench.ports import reserve_port
from tests.bench.server import MANAGE, Api
from tests.bench.waiting import wait_for
from tests.poolpolicy.management.running.processes import environment, running, wait_until_serving


def test_the_installed_wheel_serves_the_demo(tmp_path):
    outside = {"env": environment(tmp_path / "home"), "cwd": tmp_path}
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", MANAGE.parent], check=True, **outside)
    venv.create(tmp_path / "venv", symlinks=True)
    [wheel], [packages] = tmp_path.glob("*.whl"), tmp_path.glob("venv/lib/*/site-packages")
    install = ["install", "--no-deps", "--no-index", "--no-compile", wheel]
    subprocess.run([*pip, "--python", tmp_path / "venv", *install], check=True, **outside)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    command, port = tmp_path / "venv/bin/poolpolicy", reserve_port()

    with running(command, "up", "--demo", "--port", str(port), **outside) as server:
        wait_until_serving(server, port)
        api = Api(port, subprocess.check_output([command, "token", "admin", "--demo"], text=True, **outside).strip())

        assert "Password" in Api(port).request("GET", "/sign-in/").text
        assert (
            api.request("GET", "/static/poolpolicy.css").text == (MANAGE.parent / "static/poolpolicy.css").read_text()
        )
        api.request("POST", "pool/publish/", {"reason": "First"})
        assert "function slurm_job_submit" in api.request("GET", "pool/config/?for=slurm").text
        wait_for(lambda: api.get("jobs/")["count"], "the sample pool's jobs")
    assets = [
        path.relative_to(MANAGE.parent)
        for pattern in ("sites/**/*.lua", "poolpolicy/**/*.sh")
        for path in MANAGE.parent.glob(pattern)
    ]
    assert {path.suffix for path in assets} == {".lua", ".sh"}
    assert [path for path in assets if not (packages / path).is_file()] == []
