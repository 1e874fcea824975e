"""The start-up scripts of docs/pilots.md, run as they are printed there."""

import http.server
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from poolpolicy.core.publishing.pull_routes import seal
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import Who
from sites.render.pilots.forms import pool_forms
from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.conftest import factory_of
from tests.sites.render.pilots.provisioners import PilotPool
from tests.sites.render.pilots.test_known_by import owners_admitted

ROOT = Path(__file__).parents[4]
GLIDEINWMS, PYGLIDEIN = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/pilots.md").read_text(), re.DOTALL)[:2]
DELIVERED = re.sub("chmod.*\n", "", re.sub("url=.*", 'url=$(dirname "$0")/zz-poolpolicy-pilots.conf', GLIDEINWMS))
SITES = [
    SitePolicy("k1", "Lake Side", allowed_users=Who.of("prod", "ownuser")),
    SitePolicy("k2", "Hill", hosts=("hill*",), allowed_users=Who.of("secretuser")),
    SitePolicy("k3", "Dale", TierPolicy("first", "preferred", users=Who.of("secretmember"))),
]
FORMS = pool_forms([(site, 3) for site in SITES], 9, ["GLIDEIN_Site"])
POLICY = "condor_config.d/zz-poolpolicy-pilots.conf"


class Replies(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(seal(FORMS[self.path.rpartition("/")[2]]).encode()[: self.server.length])


@pytest.fixture
def dashboard():
    with http.server.HTTPServer(("127.0.0.1", 0), Replies) as server:
        server.length = None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def pilots():
    with factory_of(PilotPool) as make:
        yield make()


def start_up(dashboard, folder, script, site="lake side"):
    """Runs the script in a new pilot's folder, which is its folder for temporary files too."""
    (folder / "condor_config.d").mkdir(parents=True)
    shutil.copy(ROOT / "poolpolicy/core/publishing/poolpolicy-pull.sh", folder / "poolpolicy-pull")
    if script == DELIVERED:
        (folder / "zz-poolpolicy-pilots.conf").write_text(FORMS["pilots"])
    else:
        (folder / "poolpolicy-pull.token").write_text("secrettoken")
    (folder / "glidein_config").write_text(f"GLIDEIN_Site_Other x\nGLIDEIN_Site {site}\n")
    variables = {"PATH": "/usr/bin:/bin", "TMPDIR": str(folder)}
    if script.startswith(PYGLIDEIN):
        variables["_condor_GLIDEIN_Site"] = f'"{site}"'
    script = script.replace("https://poolpolicy.example.org", f"http://127.0.0.1:{dashboard.server_port}")
    (folder / "start").write_text(script.replace("/path/to/poolpolicy", str(folder)))
    command = ["sh", "./start", "glidein_config"]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("kind", ["pulled", "delivered", "pyglidein"])
def test_a_job_that_looks_round_the_pilot_finds_only_its_own_sites_lists(dashboard, pilots, kind):
    folder = pilots.folder / kind / "pilot"
    script = {"pulled": GLIDEINWMS, "delivered": DELIVERED, "pyglidein": f"{PYGLIDEIN}export -p >variables"}[kind]
    assert start_up(dashboard, folder, script).returncode == 0
    if kind == "pyglidein":
        pilots.add_scripted(kind, ". pilot/variables\n/usr/sbin/condor_master -f")
    else:
        pilots.add_glideinwms(kind, "lake side", file=(folder / POLICY).read_text())
    # On a real pilot the job has the pilot's own account, to which no file is closed.
    subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)
    (folder / "look").write_text(
        f"#!/bin/sh\ngrep -rhoE 'ownuse[r]|secre[t][a-z]+' {folder.parent} >{folder}/seen.new\n"
        f"mv {folder}/seen.new {folder}/seen\n"
    )
    (folder / "look").chmod(0o755)
    there = f'requirements = Machine == "{pilots.machine(kind)}"'
    outsider = pilots.submit("alice", there)
    pilots.submit("prod", f"{there}\nexecutable = {folder}/look")

    wait_for((folder / "seen").exists, "the job to look round")
    assert set((folder / "seen").read_text().split()) == {"ownuser"}
    assert pilots.status(outsider) == IDLE
    pilots.remove()
    pilots.kill_host(kind)


def test_a_pilot_whose_script_kept_another_sites_policy_takes_no_job(dashboard, pilots, tmp_path):
    start_up(dashboard, tmp_path, GLIDEINWMS, site="Elsewhere")
    pilots.add_glideinwms("mistaken", "Lake Side", file=(tmp_path / POLICY).read_text())

    assert "ownuser" not in (tmp_path / POLICY).read_text()
    assert owners_admitted(pilots.slot_text("mistaken")) == set()
    pilots.kill_host("mistaken")


def test_a_hook_that_was_cut_down_for_another_site_stops_the_pilot(dashboard, tmp_path):
    pilot = start_up(dashboard, tmp_path, f"{PYGLIDEIN}_condor_GLIDEIN_Site=Hill\n. ./poolpolicy-hook.sh\necho started")

    assert (pilot.returncode, pilot.stdout) == (1, "")
    assert "lacks the policy of site Hill" in pilot.stderr


@pytest.mark.parametrize("script", [GLIDEINWMS, PYGLIDEIN], ids=["GlideinWMS", "pyglidein"])
def test_a_pilot_that_gets_half_a_file_does_not_start_and_leaves_no_token(dashboard, tmp_path, script):
    dashboard.length = 300
    pilot = start_up(dashboard, tmp_path, script + "echo started")

    assert (pilot.returncode, pilot.stdout) == (1, "")
    assert "No policy from" in pilot.stderr
    assert not (tmp_path / "poolpolicy-pull.token").exists()
