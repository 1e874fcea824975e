"""The start-up scripts of docs/pilots.md, run as they are printed there."""

import http.server
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from poolpolicy.publishing.pull_routes import seal
from sites.pilots.forms import pool_forms
from sites.policy import SitePolicy

ROOT = Path(__file__).parents[2]
GLIDEINWMS, PYGLIDEIN = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/pilots.md").read_text(), re.DOTALL)[:2]
FORMS = pool_forms([(SitePolicy("k1", "Lake Side"), 3)], 9, ["GLIDEIN_Site"])


@pytest.fixture
def start_pilot(tmp_path):
    class Replies(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(seal(FORMS[self.path.rpartition("/")[2]]).encode()[: server.length])

    def start(script, length=None):
        server.length = length
        script = script.replace("https://poolpolicy.example.org", f"http://127.0.0.1:{server.server_port}")
        (tmp_path / "start").write_text(script.replace("/path/to/poolpolicy", str(tmp_path)))
        variables = {"PATH": "/usr/bin:/bin", "GLIDEIN_Site": "Lake Side"}
        return subprocess.run(["sh", "./start"], cwd=tmp_path, env=variables, capture_output=True, text=True)

    shutil.copy(ROOT / "poolpolicy/publishing/poolpolicy-pull.sh", tmp_path / "poolpolicy-pull")
    (tmp_path / "poolpolicy-pull.token").touch(0o600)
    (tmp_path / "poolpolicy-pull.token").write_text("secret")
    (tmp_path / "condor_config.d").mkdir()
    with http.server.HTTPServer(("127.0.0.1", 0), Replies) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield start
        server.shutdown()


def test_a_glideinwms_pilot_pulls_the_file_into_its_config_folder(start_pilot, tmp_path):
    assert start_pilot(GLIDEINWMS).returncode == 0
    assert (tmp_path / "condor_config.d/zz-poolpolicy-pilots.conf").read_text() == seal(FORMS["pilots"])


def test_a_pyglidein_pilot_pulls_and_applies_the_hook(start_pilot):
    assert start_pilot(PYGLIDEIN + "printenv _condor_PoolPolicyRevision").stdout == "3\n"


@pytest.mark.parametrize("script", [GLIDEINWMS, PYGLIDEIN], ids=["GlideinWMS", "pyglidein"])
def test_a_pilot_that_gets_half_a_file_does_not_start(start_pilot, script):
    pilot = start_pilot(script + "echo started", length=300)

    assert (pilot.returncode, pilot.stdout) == (1, "")
    assert "No policy from" in pilot.stderr
